//! Writing to a repository's files: objects, the index and refs. Nothing here knows the log.
//!
//! libgit2 does the reading. Its writers hash, compress and sort a whole folder again for each
//! commit, cannot sync without a process-wide switch, and leave locks that name no owner.

mod index;
mod lock;
mod objects;
mod pack;
pub(super) mod reflog;
mod repack;
mod tree;
mod update;

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

#[cfg(test)]
pub(super) use lock::MARK as LOCK_MARK;
pub(super) use objects::{Kind, Objects};
pub(super) use repack::Repacker;
pub(super) use tree::{Entry, Folder};
pub(super) use update::{Update, check_idle};

const READ_ONLY: u32 = 0o444;
const WRITABLE: u32 = 0o666;

/// A file that is on disk and ready to be renamed. `git gc` removes strays by their prefix.
fn synced_file(folder: &Path, mode: u32, content: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new()
        .prefix("tmp_cartographer_")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_data()?;
    Ok(file)
}

/// Gives a synced file its name, and makes the name last.
fn place(file: NamedTempFile, path: &Path) -> io::Result<()> {
    let folder = make_parent(path)?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

fn make_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    std::fs::create_dir_all(folder)?;
    Ok(folder)
}

/// Treats a missing file as no error.
fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
