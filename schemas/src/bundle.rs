//! Evidence that leaves the KB: checkpoints and bundles. `docs/log-format.md` specifies both.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ids::{Hash, Head, LogId, PublicKey, Seq, Signature};
use crate::tools::history::Filters;

/// The `format` of the bundles that this release writes and reads.
pub const FORMAT: &str = "cartographer bundle v1";

/// A checkpoint: a head with its record's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedHead {
    /// The log's id at that record.
    pub log_id: LogId,
    /// The record's sequence number.
    pub seq: Seq,
    /// The record's hash.
    pub hash: Hash,
    /// The key that signed it.
    pub public_key: PublicKey,
    /// Its signature.
    pub signature: Signature,
}

impl SignedHead {
    /// What is signed.
    pub fn head(&self) -> Head {
        Head { log_id: self.log_id, seq: self.seq, hash: self.hash }
    }
}

/// What a bundle claims to hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    /// [`FORMAT`].
    pub format: String,
    /// The KB's name.
    pub kb: String,
    /// Whether the KB's root is its concept root, which decides the id of a path.
    pub adopted: bool,
    /// When the bundle was made.
    pub exported_at: Timestamp,
    /// Which operations it shows. Each end of the range is a sequence number or a time in UTC.
    pub filters: Filters,
    /// Whether it shows their arguments, results and files.
    pub with_content: bool,
    /// The hashes of the key records that come before the run.
    pub earlier: Vec<Hash>,
    /// The first record of the run.
    pub first: Seq,
    /// Its last.
    pub head: Head,
    /// The key that signs this header, which is the log's after `head`.
    pub public_key: PublicKey,
}
