//! Bundles: a run of the log as readable JSON, which verifies without the KB.
//!
//! An entry follows from its record and the signed header alone. So the verifier rebuilds each
//! record from the entry's raw bytes, renders it as the exporter did, and demands the same entry.

mod entry;
mod strict;
mod verify;
mod write;

use std::io;

use cartographer_schemas::ids::Seq;
use serde_json::Value;

pub use verify::{Proof, verify};
pub use write::{Request, write};

use super::{Damage, LogError};

const HEADER_LABEL: &[u8] = b"cartographer bundle v1\0";

/// Why a bundle does not verify, or could not be written.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    /// It is not JSON of the expected shape.
    #[error("it is not a bundle that this release can read: {0}")]
    Malformed(String),
    /// The header is not the one that was signed.
    #[error("the bundle's header was altered, or is not signed by the log's key")]
    Header,
    /// The records do not reach from where the header says to where it says.
    #[error("the bundle's records do not cover its range, so calls may be left out")]
    Range,
    /// A record that the filters select lacks a part.
    #[error("record {0} was left out: the bundle withholds a part that its filters call for")]
    LeftOut(Seq),
    /// What an entry shows is not what its bytes say.
    #[error("record {0} is bad: what the bundle shows of it was altered")]
    Misrepresented(Seq),
    /// The checkpoint names a record outside the run.
    #[error("the bundle's run does not hold record {0}, which the checkpoint names")]
    Unanchored(Seq),
    /// A record is bad.
    #[error(transparent)]
    Log(#[from] LogError),
    /// The output could not be written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<Damage> for Flaw {
    fn from(damage: Damage) -> Self {
        Self::Log(damage.into())
    }
}

/// The bytes that the header's signature covers.
fn header_message(header: &Value) -> Vec<u8> {
    let mut header = header.clone();
    header.sort_all_objects();
    [HEADER_LABEL, header.to_string().as_bytes()].concat()
}
