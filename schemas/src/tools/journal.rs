//! `log.md`, the chronicle that agents keep for each other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Arguments of `log_tail`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogTail {
    /// Only entries with this tag
    pub path: String,
    pub n: Option<usize>,
    pub offset: usize,
}

/// What `log_tail` returns in place of text when there is none.
#[derive(Debug, Serialize, JsonSchema)]
pub struct NoEntries {
    /// Always 0.
    pub entries: usize,
    /// Says so in words.
    pub note: &'static str,
}

/// Arguments of `log_append`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct LogAppend {
    pub entry: String,
    /// A map or id to tag it with
    #[serde(default)]
    pub path: String,
}

/// Arguments of `snapshot`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub message: Option<String>,
}

/// What adding an entry returns.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Logged {
    /// A snapshot's message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// `appended`, or `logged` for a snapshot.
    pub status: &'static str,
}
