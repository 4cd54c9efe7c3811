//! How one KB is to be run.

use std::path::PathBuf;

use cartographer_engine::log::signing::{self, SigningKey};
use cartographer_schemas::config::Audit;
use cartographer_schemas::ids::PublicKey;

use crate::Error;
use crate::home::Home;

/// The settings of one KB, with every layer of configuration applied.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The KB's folder.
    pub path: PathBuf,
    /// Whether to make or adopt a KB there if it is none.
    pub init: bool,
    /// Whether writes become git commits.
    pub autocommit: bool,
    /// The signing key and the audit JSONL.
    pub audit: Audit,
}

impl Settings {
    /// The public half of `audit.key_seed`.
    pub(crate) fn configured_public_key(&self) -> Option<PublicKey> {
        self.audit
            .key_seed
            .as_ref()
            .map(|seed| signing::public_key(&SigningKey::from_bytes(&seed.0)))
    }

    /// The private half of a log's key, if it is configured or this user has it.
    pub(crate) fn key_for(&self, home: &Home, public_key: PublicKey) -> Option<SigningKey> {
        let configured = self.audit.key_seed.as_ref().map(|seed| SigningKey::from_bytes(&seed.0));
        configured
            .filter(|key| signing::public_key(key) == public_key)
            .or_else(|| home.key_for(public_key))
    }

    /// The key for new records.
    pub(crate) fn signing_key(&self, home: &Home) -> Result<SigningKey, Error> {
        self.audit
            .key_seed
            .as_ref()
            .map_or_else(|| home.signing_key(), |seed| Ok(SigningKey::from_bytes(&seed.0)))
    }
}

/// How long a process means to keep a KB open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// Until its client leaves: it watches the tree and keeps every index warm.
    Server,
    /// For one command: indexes that the command does not use catch up at a later start.
    Command,
}
