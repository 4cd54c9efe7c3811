//! The audit JSONL: two chained, signed lines for each call. `docs/audit-jsonl.md` specifies it.
//!
//! [`AuditProjection`] writes it from the log, and [`verify`] checks it without the log.

mod archive;
mod codec;
mod line;
mod live;
mod place;
mod projection;
mod report;
mod trail;
mod verify;

#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

pub use projection::AuditProjection;
pub use report::Report;
pub use verify::verify;

/// Where the lines go, and how long they stay.
#[derive(Clone, Debug)]
pub struct AuditSettings {
    /// The file that lines are appended to.
    pub path: PathBuf,
    /// Whether that is the KB's own file in its cache, which is rebuilt whenever it is in doubt.
    pub is_default: bool,
    /// Where rotated segments go, if not to `audit-archive` beside the file. A default file uses
    /// a subfolder named after its KB, since an archive holds one chain.
    pub archive_dir: Option<PathBuf>,
    /// The size at which the file is rotated; 0 for never.
    pub max_segment_bytes: u64,
    /// The age at which a rotated segment is deleted; 0 for never.
    pub retention_days: u64,
}

/// Why an audit file could not be verified or continued. Files are named without their folder.
#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    /// The file system refused.
    #[error("{file}: {error}")]
    Io {
        /// The file.
        file: String,
        /// What the system said.
        error: io::Error,
    },
    /// A line is bad.
    #[error("{file}, line {line}: {flaw}")]
    Line {
        /// The file.
        file: String,
        /// The line, counted from 1.
        line: u64,
        /// What is wrong with it.
        flaw: Flaw,
    },
    /// A file is bad as a whole.
    #[error("{file}: {flaw}")]
    File {
        /// The file.
        file: String,
        /// What is wrong with it.
        flaw: Flaw,
    },
}

/// What is wrong with a line or a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    /// It is not JSON of the expected shape.
    #[error("it is malformed: {0}")]
    Malformed(String),
    /// It is of a version that this release does not know.
    #[error("it has the unknown version {0}")]
    Version(u32),
    /// The line does not match its hash.
    #[error("its hash does not match, so it was altered")]
    Altered,
    /// Its `prev_hash` is not the hash before it.
    #[error("it does not chain to the line before it, so lines were removed, added or reordered")]
    Unchained,
    /// An earlier line has the same id.
    #[error("its id was used before")]
    RepeatedId,
    /// Its outcome is unknown, or does not go with its phase.
    #[error("its outcome is not valid for its phase")]
    Outcome,
    /// It is a second attempt, or a completion with no open attempt.
    #[error("its call does not have exactly one attempt before its completion")]
    Unpaired,
    /// No given key made its signature.
    #[error("its signature is not from a given public key")]
    Signature,
    /// It needs a signature and has none.
    #[error("it is not signed")]
    Unsigned,
    /// The index asks for signatures to be checked, and no key was given.
    #[error("it requires signatures to be checked; give the public key")]
    KeyNeeded,
    /// The segment is not the one that the index describes.
    #[error("it does not match its checkpoint in the index")]
    Checkpoint,
    /// There is no line to carry a signature.
    #[error("it is empty, so no signature vouches for it")]
    Empty,
    /// There is no hash to chain the next line to.
    #[error("it does not end with an audit line; move it away, or set `audit.log` to another file")]
    ForeignTail,
}

impl AuditError {
    fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::Io { file: file_name(path), error }
    }

    fn line(path: &Path, line: u64, flaw: Flaw) -> Self {
        Self::Line { file: file_name(path), line, flaw }
    }

    fn file(path: &Path, flaw: Flaw) -> Self {
        Self::File { file: file_name(path), flaw }
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().escape_debug().to_string()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Turns "no such file" into `None`.
fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
