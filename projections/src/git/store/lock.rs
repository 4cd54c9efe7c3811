//! Git's `.lock` files, marked so that one left by our own crash can be told from anyone else's.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use super::{WRITABLE, if_present, make_parent, synced_file};
use crate::git::GitError;

pub const MARK: &[u8] = b"Cartographer holds this lock. If it is not running, start it again.\n";
/// An editor's `git status` holds the index for moments; waiting that out beats backing off.
const TRIES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(5);

/// Keeps git from changing one file until dropped.
pub(super) struct Lock(PathBuf);

impl Lock {
    /// The lock appears with its mark already in it, so no crash leaves an unmarked one.
    pub fn take(git_dir: &Path, file: &Path) -> Result<Self, GitError> {
        let path = lock_path(file);
        make_parent(&path)?;
        let mark = synced_file(git_dir, WRITABLE, MARK)?;
        wait_until_free(file)?;
        match mark.persist_noclobber(&path) {
            Ok(_) => Ok(Self(path)),
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => {
                Err(locked(&path))
            }
            Err(failure) => Err(failure.error.into()),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::warn!(%error, "cannot release a git lock");
        }
    }
}

/// Waits briefly for someone else's lock on `file`, and removes a marked one: only the KB's
/// owner makes those, and that is now this process.
pub(super) fn wait_until_free(file: &Path) -> Result<(), GitError> {
    let path = lock_path(file);
    for _ in 0..TRIES {
        let Some(lock) = if_present(fs::File::open(&path))? else { return Ok(()) };
        let mut start = Vec::new();
        lock.take(MARK.len() as u64).read_to_end(&mut start)?;
        if start == MARK {
            return Ok(fs::remove_file(&path)?);
        }
        thread::sleep(PAUSE);
    }
    Err(locked(&path))
}

fn lock_path(file: &Path) -> PathBuf {
    file.with_added_extension("lock")
}

fn locked(path: &Path) -> GitError {
    GitError::Locked(path.file_name().unwrap_or_default().to_string_lossy().into_owned())
}
