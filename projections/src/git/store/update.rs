//! Moving a branch and the index together.
//!
//! | Killed after | Meanwhile | At the next start |
//! |---|---|---|
//! | taking a lock | git refuses to run | the marked lock is removed |
//! | saving the update | the same | it is carried out |
//! | replacing the index | our files are staged, so a person's commit keeps them | the same |
//! | replacing the ref | all is done | it no longer applies, and is dropped |

use std::path::PathBuf;
use std::{fs, io};

use git2::{ObjectType, Oid, Repository, TreeWalkMode, TreeWalkResult};
use serde::{Deserialize, Serialize};

use super::lock::{Lock, wait_until_free};
use super::{Entry, Index, WRITABLE, if_present, place, reflog, remove_drafts, synced_file};
use crate::git::checkout::{head_ref, is_busy};
use crate::git::error::found;
use crate::git::{GitError, saved};

const UNFINISHED: &str = "cartographer-update";

/// A compare-and-swap of one ref, to commits that are on disk.
#[derive(Serialize, Deserialize)]
pub struct Update {
    pub branch: String,
    pub old: Option<saved::Id>,
    pub new: saved::Id,
    /// Who and when, for the reflog.
    pub committer: String,
    /// The id and mode that each changed path ends with, sorted by path.
    pub files: Vec<(String, Option<(saved::Id, u32)>)>,
}

impl Update {
    /// Fails with [`GitError::Moved`] if the branch is no longer at `old`.
    pub fn apply(&self, repository: &Repository) -> Result<(), GitError> {
        let git_dir = repository.path();
        let ref_file = ref_file(repository, "", &self.branch);
        let locks = (Lock::take(git_dir, &git_dir.join("index"))?, Lock::take(git_dir, &ref_file)?);
        if is_busy(git_dir) {
            return Err(GitError::Busy);
        }
        let (old, new) = (self.old.map(|id| id.0), self.new.0);
        if found(repository.refname_to_id(&self.branch))? != old {
            return Err(GitError::Moved);
        }
        let new_ref = synced_file(git_dir, WRITABLE, format!("{new}\n").as_bytes())?;
        place(synced_file(git_dir, WRITABLE, &saved::encode(self))?, &git_dir.join(UNFINISHED))?;
        if head_ref(git_dir)? == self.branch {
            self.update_index(repository)?;
            self.note(repository, "HEAD", old)?;
        }
        if self.branch != "HEAD" {
            self.note(repository, &self.branch, old)?;
        }
        place(new_ref, &ref_file)?;
        // The saved update outlives the locks, so that the next start knows which ones to clear.
        drop(locks);
        Ok(fs::remove_file(git_dir.join(UNFINISHED))?)
    }

    /// Carries out an update that a crash or an error cut short, if the branch has not moved.
    pub fn finish_interrupted(repository: &Repository) -> Result<(), GitError> {
        remove_drafts(repository.path())?;
        let path = repository.path().join(UNFINISHED);
        if let Some(bytes) = if_present(fs::read(&path))? {
            if let Some(update) = saved::decode::<Self>(&bytes)
                && repository.odb()?.exists(update.new.0)
            {
                match update.apply(repository) {
                    Err(GitError::Moved) => {}
                    other => other?,
                }
            }
            if_present(fs::remove_file(path))?;
        }
        // Someone else's locks matter only once there is something to commit.
        let branch = head_ref(repository.path())?;
        for file in [repository.path().join("index"), ref_file(repository, "", &branch)] {
            match wait_until_free(&file) {
                Err(GitError::Locked(_)) => {}
                other => other?,
            }
        }
        Ok(())
    }

    /// Checks out `branch` at `tip` without touching the working tree.
    pub fn switch(repository: &Repository, branch: &str, tip: Oid) -> Result<(), GitError> {
        let git_dir = repository.path();
        let _index_lock = Lock::take(git_dir, &git_dir.join("index"))?;
        let mut files = Vec::new();
        repository.find_commit(tip)?.tree()?.walk(TreeWalkMode::PreOrder, |folder, file| {
            if file.kind() != Some(ObjectType::Tree) {
                let path = format!("{folder}{}", String::from_utf8_lossy(file.name_bytes()));
                files.push((path, Entry { id: file.id(), mode: file.filemode() as u32 }));
            }
            TreeWalkResult::Ok
        })?;
        let files: Vec<_> = files.iter().map(|(path, entry)| (&**path, Some(*entry))).collect();
        replace_index(repository, &Index::empty(repository).encode_with(&files))?;
        let head = synced_file(git_dir, WRITABLE, format!("ref: {branch}\n").as_bytes())?;
        Ok(place(head, &git_dir.join("HEAD"))?)
    }

    fn update_index(&self, repository: &Repository) -> Result<(), GitError> {
        let entry = |(id, mode): (saved::Id, u32)| Entry { id: id.0, mode };
        let changes: Vec<_> =
            self.files.iter().map(|(path, file)| (&**path, file.map(entry))).collect();
        Ok(replace_index(repository, &Index::read(repository)?.encode_with(&changes))?)
    }

    fn note(&self, repository: &Repository, name: &str, old: Option<Oid>) -> io::Result<()> {
        reflog::append(&ref_file(repository, "logs", name), old, self.new.0, &self.committer)
    }
}

/// Fails with a waiting error while a commit on `branch` could not be published.
pub fn check_idle(repository: &Repository, branch: &str) -> Result<(), GitError> {
    if is_busy(repository.path()) {
        return Err(GitError::Busy);
    }
    wait_until_free(&repository.path().join("index"))?;
    wait_until_free(&ref_file(repository, "", branch))
}

fn replace_index(repository: &Repository, content: &[u8]) -> io::Result<()> {
    place(synced_file(repository.path(), WRITABLE, content)?, &repository.path().join("index"))
}

/// Linked worktrees share their branches, but each has its own `HEAD`.
fn ref_file(repository: &Repository, under: &str, name: &str) -> PathBuf {
    let base = if name == "HEAD" { repository.path() } else { repository.commondir() };
    base.join(under).join(name)
}
