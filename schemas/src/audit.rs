//! The audit JSONL and its archive index. Fields are declared in the order they are written in.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::ids::Signature;
use crate::is_default;

/// The `version` of a [`Line`].
pub const LINE_VERSION: u32 = 2;
/// The `version` of an [`Index`].
pub const INDEX_VERSION: u32 = 1;
/// The `prev_hash` of a chain's first line.
pub const GENESIS: &str = "genesis";

/// Which half of a call a line records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The tool is about to run.
    Attempt,
    /// The tool has run.
    Completion,
}

/// One half of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    /// [`LINE_VERSION`].
    pub version: u32,
    /// Unique in the chain.
    pub id: String,
    /// RFC 3339 in UTC. It is hashed as written.
    pub timestamp: String,
    /// Which half this is.
    pub phase: Phase,
    /// Shared by both halves.
    pub request_id: String,
    /// Who called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub principal_id: String,
    /// `http` or `stdio`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transport: String,
    /// The KB's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kb: String,
    /// The tool's name, without any prefix.
    pub tool: String,
    /// The name as the client sent it, where that has a prefix.
    #[serde(default, skip_serializing_if = "is_default")]
    pub external_tool: String,
    /// Whether the tool never changes the KB.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// The call's identifier arguments.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "without_repeats")]
    pub resources: BTreeMap<String, String>,
    /// How the call ended; empty on an attempt.
    pub outcome: String,
    /// How long it took.
    #[serde(default, skip_serializing_if = "is_default")]
    pub duration_ms: u64,
    /// The write's commit. Only the Go server wrote it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commit_sha: String,
    /// The hash of the line before, or [`GENESIS`].
    pub prev_hash: String,
    /// The SHA-256 of [`Self::hash_input`], in hex.
    pub hash: String,
    /// Signs the 64 characters of `hash`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sig: Option<Signature>,
}

impl Line {
    /// What `hash` covers. It spells out some empty values that the line leaves out.
    pub fn hash_input(&self) -> impl Serialize {
        HashInput {
            version: self.version,
            id: &self.id,
            timestamp: &self.timestamp,
            phase: self.phase,
            request_id: &self.request_id,
            principal_id: &self.principal_id,
            transport: &self.transport,
            kb: &self.kb,
            tool: &self.tool,
            external_tool: &self.external_tool,
            read_only: self.read_only,
            resources: &self.resources,
            outcome: &self.outcome,
            duration_ms: self.duration_ms,
            commit_sha: &self.commit_sha,
            prev_hash: &self.prev_hash,
        }
    }
}

#[derive(Serialize)]
struct HashInput<'a> {
    version: u32,
    id: &'a str,
    timestamp: &'a str,
    phase: Phase,
    request_id: &'a str,
    principal_id: &'a str,
    transport: &'a str,
    kb: &'a str,
    tool: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    external_tool: &'a str,
    read_only: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    resources: &'a BTreeMap<String, String>,
    outcome: &'a str,
    duration_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    commit_sha: &'a str,
    prev_hash: &'a str,
}

/// A line from before lines had a `version`. These are read, never written.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OldLine {
    /// RFC 3339.
    pub timestamp: String,
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    #[serde(default)]
    pub args: String,
    /// Who called.
    #[serde(default)]
    pub agent_id: String,
    /// How the call ended.
    #[serde(default)]
    pub outcome: String,
    /// The hash of the line before, or [`GENESIS`].
    pub prev_hash: String,
    /// The SHA-256 of [`Self::hash_input`], in hex.
    pub hash: String,
    /// Signs the 64 characters of `hash`.
    pub sig: Option<Signature>,
}

impl OldLine {
    /// What `hash` covers.
    pub fn hash_input(&self) -> String {
        let Self { timestamp, tool, args, agent_id, outcome, prev_hash, .. } = self;
        format!("{timestamp}|{tool}|{args}|{agent_id}|{outcome}|{prev_hash}")
    }
}

/// An archive's `checkpoints.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Index {
    /// [`INDEX_VERSION`].
    pub version: u32,
    /// Every segment that was ever rotated, oldest first.
    pub segments: Vec<Checkpoint>,
    /// Signs the index as compact JSON, without this key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sig: Option<Signature>,
}

/// What stands for a segment once retention has deleted it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    /// The segment's file name.
    pub name: String,
    /// Its first line's timestamp.
    pub start: String,
    /// Its last line's timestamp.
    pub end: String,
    /// How many lines it has.
    pub count: u64,
    /// Its first line's `prev_hash`.
    pub prev_hash: String,
    /// Its first line's hash.
    pub first_hash: String,
    /// Its last line's hash.
    pub last_hash: String,
    /// Whether a verifier must insist on signatures throughout the chain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signing_required: bool,
}

/// A repeated key would show one value to a reader and another to the hash.
fn without_repeats<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    struct Entries;

    impl<'de> Visitor<'de> for Entries {
        type Value = BTreeMap<String, String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map of strings")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut map = BTreeMap::new();
            while let Some((key, value)) = entries.next_entry()? {
                if map.insert(key, value).is_some() {
                    return Err(A::Error::custom("duplicate key in `resources`"));
                }
            }
            Ok(map)
        }
    }

    deserializer.deserialize_map(Entries)
}
