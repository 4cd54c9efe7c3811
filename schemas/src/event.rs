//! What log records say. `log.cddl` describes the same types for other languages.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::{CallId, Head, LogId, PublicKey, RequestKey, Seq, Signature};
use crate::is_default;

/// The principal of changes that did not come through a tool.
pub const EXTERNAL: &str = "external";
/// The principal of callers on this machine.
pub const LOCAL_ADMIN: &str = "local-admin";

/// A record's kind with its envelope fields. None of them names a page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Opens a log.
    Genesis {
        /// The log's first id.
        log_id: LogId,
        /// The key that signs from here on.
        public_key: PublicKey,
    },
    /// A process began to write.
    Start {
        /// Its name and version.
        program: String,
    },
    /// The writer stopped with the log and the tree on disk.
    Stop {},
    /// A tool is about to run.
    Attempt(Call),
    /// A tool has run. The summary carries its effects.
    Completion(Completion),
    /// Files changed without a tool call.
    Change {
        /// How the change came about.
        cause: Cause,
    },
    /// The previous writer did not stop cleanly.
    Recovery {
        /// How many bytes were cut from the tail and set aside.
        cut_bytes: u64,
        /// Attempts that never completed.
        interrupted: Vec<Seq>,
    },
    /// The key changes. The old key signs this record, the new one those after it.
    Key {
        /// The new key.
        public_key: PublicKey,
        /// The new key's signature over the previous record, which shows that it is held.
        proof: Signature,
    },
    /// The log was copied or restored, and goes its own way.
    Fork {
        /// The id from this record on.
        log_id: LogId,
    },
    /// Something that vouched for the past is gone.
    Break {
        /// What is gone.
        cause: BreakCause,
        /// The id from this record on.
        log_id: LogId,
        /// The key from this record on. No earlier key endorses it.
        public_key: PublicKey,
        /// The latest head known before the break.
        #[serde(default, skip_serializing_if = "is_default")]
        lost: Option<Head>,
    },
    /// An operator accepted every earlier break.
    Acknowledgement {
        /// The operator's OS user.
        user: String,
    },
    /// Parts of earlier records are about to be destroyed.
    Redaction {
        /// The operator's OS user.
        user: String,
        /// Each part as its record and its index there.
        parts: Vec<(Seq, u32)>,
    },
    /// Reads were served while the log could not be written.
    Gap {
        /// How many.
        calls: u64,
    },
    /// Requests in the past minute that carried no valid token.
    FailedLogins {
        /// How many.
        count: u64,
    },
}

impl Event {
    /// The id that the log has from this record on, if the record gives it one.
    pub fn new_log_id(&self) -> Option<LogId> {
        match self {
            Self::Genesis { log_id, .. } | Self::Fork { log_id } | Self::Break { log_id, .. } => {
                Some(*log_id)
            }
            _ => None,
        }
    }
}

/// Who is calling, as the transport knows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    /// The identity that access rules apply to.
    pub principal: String,
    /// The OS user of a local caller.
    #[serde(default, skip_serializing_if = "is_default")]
    pub user: Option<String>,
    /// The id of a remote caller's token.
    #[serde(default, skip_serializing_if = "is_default")]
    pub token: Option<String>,
    /// The name that the MCP client gave for itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client: Option<String>,
    /// Tells one connection's calls from another's.
    pub connection: String,
    /// The flight that the call ran under.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flight: Option<String>,
    /// How the call arrived.
    pub transport: Transport,
}

/// One tool call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Shared by the attempt and the completion.
    pub id: CallId,
    /// Who made it.
    pub by: Caller,
    /// The tool's name, without any prefix.
    pub tool: String,
    /// The name as the client sent it, where that has a prefix.
    #[serde(default, skip_serializing_if = "is_default")]
    pub external_tool: Option<String>,
    /// Whether the tool never changes the KB.
    pub read_only: bool,
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    /// The call, repeated so that this envelope can be filtered by itself.
    pub call: Call,
    /// The attempt's sequence number.
    pub attempt: Seq,
    /// The class of result.
    pub outcome: Outcome,
    /// A failure's code.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Option<String>,
    /// Microseconds from the attempt to the decision.
    pub micros: u64,
}

/// How a call arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    /// MCP on standard input and output.
    Stdio,
    /// MCP over HTTP.
    Http,
    /// A `cartographer` command.
    Cli,
    /// The web console.
    Console,
}

/// The class of a call's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The tool did its job.
    Success,
    /// The tool refused.
    ApplicationError,
    /// Cartographer or its disk failed.
    InternalError,
    /// The caller was denied.
    Unauthorized,
    /// No such tool.
    UnknownTool,
    /// The process died first; the call changed nothing.
    Interrupted,
}

/// How files changed without a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// `--init` made the layout of a new KB.
    Init,
    /// The files were there when the log began.
    Adoption,
    /// Someone edited the tree.
    Edit,
    /// Commits arrived from a git remote.
    Pull,
}

/// What a break lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BreakCause {
    /// The key that signed the log is not available.
    KeyMissing,
    /// This path had a log, and it is gone.
    LogMissing,
    /// This path had another log.
    LogReplaced,
    /// The log was cut or corrupt, and goes on from its last good record.
    LogDamaged,
}

macro_rules! display_as_serialized {
    ($($name:ident),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
display_as_serialized!(Transport, Outcome, Cause, BreakCause);

/// The part of a record that names pages. It is never erased, so it holds no page text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// The call's identifier arguments, such as `id` and `scope`.
    #[serde(skip_serializing_if = "is_default")]
    pub resources: BTreeMap<String, String>,
    /// What the record changes, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub effects: Vec<Effect>,
    /// The files that a read returned: each path with the record that last changed it.
    #[serde(skip_serializing_if = "is_default")]
    pub read: Vec<(String, Seq)>,
    /// The ids that a search returned.
    #[serde(skip_serializing_if = "is_default")]
    pub hits: Vec<String>,
    /// The writes that this one undoes.
    #[serde(skip_serializing_if = "is_default")]
    pub reverted: Vec<Seq>,
    /// Lets a repeat of the call find this result.
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<RequestKey>,
    /// Where and as whom to commit; absent while the git projection is off.
    #[serde(skip_serializing_if = "is_default")]
    pub git: Option<GitTarget>,
    /// The commit that an outside change came with.
    #[serde(skip_serializing_if = "is_default")]
    pub commit: Option<String>,
    /// The author that this commit claims.
    #[serde(skip_serializing_if = "is_default")]
    pub claimed_author: Option<Identity>,
}

/// One step of a change. Paths start at the KB root and use `/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Creates or replaces a file.
    Put {
        /// The file.
        path: String,
        /// The index of the part that holds its whole content.
        part: u32,
        /// Mode 0755, not 0644.
        #[serde(default, skip_serializing_if = "is_default")]
        executable: bool,
    },
    /// Renames a file.
    Move {
        /// Its old path.
        from: String,
        /// Its new path.
        to: String,
    },
    /// Deletes a file.
    Remove {
        /// The file.
        path: String,
    },
    /// Stops keeping a file that is still on disk.
    Untrack {
        /// The file.
        path: String,
    },
    /// Inserts an entry at the top of a `log.md`.
    Insert {
        /// The `log.md`, which must exist.
        path: String,
        /// The index of the part that holds the entry.
        part: u32,
    },
    /// Sets or clears a named state value.
    Set {
        /// The value's name.
        name: String,
        /// The index of the part that holds it; absent to clear it.
        #[serde(default, skip_serializing_if = "is_default")]
        part: Option<u32>,
    },
}

impl Effect {
    /// The paths that the effect touches.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let paths = match self {
            Self::Put { path, .. }
            | Self::Remove { path }
            | Self::Untrack { path }
            | Self::Insert { path, .. } => [Some(path), None],
            Self::Move { from, to } => [Some(from), Some(to)],
            Self::Set { .. } => [None, None],
        };
        paths.into_iter().flatten().map(String::as_str)
    }
}

/// Everything about a commit that the rest of its record does not settle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitTarget {
    /// The ref that was checked out: `refs/heads/main`, or `HEAD` when detached.
    pub branch: String,
    /// The commit's author.
    pub author: Identity,
    /// Its committer, where that is someone else.
    #[serde(default, skip_serializing_if = "is_default")]
    pub committer: Option<Identity>,
}

/// A person as git knows one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// The name.
    pub name: String,
    /// The email address.
    pub email: String,
}
