//! The configuration file.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::ids::{Hash, NotHex};

/// The signing key and the audit JSONL.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Audit {
    /// The audit JSONL file. Default: `audit.jsonl` in each KB's cache.
    pub log: Option<PathBuf>,
    /// The Ed25519 seed, 64 hex digits. Default: a key made in the user's data directory.
    #[schemars(with = "Option<Hash>")]
    pub key_seed: Option<KeySeed>,
    /// Whether a read may be served without being logged.
    pub mode: AuditMode,
    /// The size at which the JSONL file is rotated; 0 for never.
    pub max_segment_bytes: u64,
    /// How long rotated files are kept; 0 for ever.
    pub retention_days: u64,
    /// Where rotated files go. Default: `audit-archive` next to the file.
    pub archive_dir: Option<PathBuf>,
}

/// Whether a read may be served without being logged. A write never is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditMode {
    /// Reads are synced within 100 ms, and are served while the log cannot be written.
    #[default]
    BestEffort,
    /// Every call is on disk before its reply, and a KB with an open break does not start.
    Required,
}

/// Which tools `tools/list` shows. Every tool can be called by name in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    /// Those that an agent needs in a normal session.
    #[default]
    Agent,
    /// The advanced ones too.
    Full,
}

/// A secret Ed25519 seed. It never shows in a message.
#[derive(Clone)]
pub struct KeySeed(pub [u8; 32]);

impl fmt::Debug for KeySeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeySeed(..)")
    }
}

impl FromStr for KeySeed {
    type Err = NotHex;

    fn from_str(text: &str) -> Result<Self, NotHex> {
        text.trim().parse().map(|Hash(bytes)| Self(bytes))
    }
}

impl<'de> Deserialize<'de> for KeySeed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
