//! The configuration file.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use crate::ids::{Hash, NotHex};

/// The configuration file. A flag beats the environment, which beats the file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of settings")]
pub struct Config {
    /// The KBs. A command on one KB takes the first.
    pub kbs: Vec<Kb>,
    /// Whether `serve` makes or adopts a KB in a folder that is none.
    #[serde(deserialize_with = "scalar")]
    #[schemars(with = "Option<bool>")]
    pub init: Option<Switch>,
    /// The tools.
    pub tools: Tools,
    /// Git.
    pub git: Git,
    /// The signing key and the audit JSONL.
    pub audit: Audit,
}

/// One KB.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map with `path`")]
pub struct Kb {
    /// Its folder.
    #[serde(deserialize_with = "scalar")]
    pub path: Option<PathBuf>,
}

/// The tools.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of settings")]
pub struct Tools {
    /// Which of them `tools/list` shows.
    #[serde(deserialize_with = "scalar")]
    pub profile: Profile,
}

/// Git.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of settings")]
pub struct Git {
    /// Whether each write becomes a commit. Default: true.
    #[serde(deserialize_with = "scalar")]
    #[schemars(with = "Option<bool>")]
    pub autocommit: Option<Switch>,
}

/// The signing key and the audit JSONL.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "a map of settings")]
pub struct Audit {
    /// The audit JSONL file. Default: `audit.jsonl` in each KB's cache.
    #[serde(deserialize_with = "scalar")]
    pub log: Option<PathBuf>,
    /// The Ed25519 seed, 64 hex digits. Default: a key made in the user's data directory.
    #[schemars(with = "Option<Hash>")]
    #[serde(deserialize_with = "scalar")]
    pub key_seed: Option<KeySeed>,
    /// Whether a read may be served without being logged.
    #[serde(deserialize_with = "scalar")]
    pub mode: AuditMode,
    /// The size at which the JSONL file is rotated; 0 for never.
    pub max_segment_bytes: u64,
    /// How long rotated files are kept; 0 for ever.
    pub retention_days: u64,
    /// Where rotated files go. Default: `audit-archive` next to the file.
    #[serde(deserialize_with = "scalar")]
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

/// A yes or a no, in any of the usual spellings.
#[derive(Clone, Copy, Debug)]
pub struct Switch(pub bool);

impl FromStr for Switch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.trim().to_ascii_lowercase() {
            "true" | "1" | "yes" | "on" => Ok(Self(true)),
            "false" | "0" | "no" | "off" => Ok(Self(false)),
            _ => Err("expected true or false"),
        }
    }
}

/// A setting that is read from a scalar's text, so that a seed of digits is not taken for a number.
trait Scalar: Default {
    fn read<E: de::Error>(text: &str) -> Result<Self, E>;
}

impl<T: FromStr<Err: fmt::Display>> Scalar for Option<T> {
    fn read<E: de::Error>(text: &str) -> Result<Self, E> {
        text.parse().map(Some).map_err(E::custom)
    }
}

impl Scalar for AuditMode {
    fn read<E: de::Error>(text: &str) -> Result<Self, E> {
        Self::deserialize(text.into_deserializer())
    }
}

impl Scalar for Profile {
    fn read<E: de::Error>(text: &str) -> Result<Self, E> {
        Self::deserialize(text.into_deserializer())
    }
}

/// A blank value means the default. Only an error from within a visitor gets the value's line.
fn scalar<'de, D: Deserializer<'de>, T: Scalar>(deserializer: D) -> Result<T, D::Error> {
    struct Text<T>(PhantomData<T>);

    impl<T: Scalar> de::Visitor<'_> for Text<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a single value")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            if matches!(text, "" | "~" | "null" | "Null" | "NULL") {
                Ok(T::default())
            } else {
                T::read(text)
            }
        }
    }

    deserializer.deserialize_str(Text(PhantomData))
}
