//! Changing some entries of the index while we hold `index.lock`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use git2::{Index, IndexEntry, IndexTime, Repository};

use super::lock::lock_path;
use super::{Entry, if_present};
use crate::git::GitError;
use crate::git::error::found;

/// Lets `edit` change the index. libgit2 would take the lock itself, so it works on a copy.
pub(super) fn rewrite(
    repository: &Repository,
    edit: impl FnOnce(&mut Index) -> Result<(), GitError>,
) -> Result<(), GitError> {
    let real = repository.path().join("index");
    let copy = repository.path().join("cartographer-index");
    if_present(fs::remove_file(&copy))?;
    if_present(fs::remove_file(lock_path(&copy)))?;
    let written = if_present(real.metadata())?;
    if_present(fs::copy(&real, &copy))?;

    let mut index = Index::open_ext(&copy, repository.object_format())?;
    if let Some(written) = written {
        smudge_racy_entries(&mut index, written.mtime())?;
    }
    edit(&mut index)?;
    index.write()?;
    fs::File::open(&copy)?.sync_data()?;
    Ok(fs::rename(copy, real)?)
}

/// The entry gets no stat data, because the file may have changed again: git will read it.
pub(super) fn set(index: &mut Index, path: &str, entry: Option<Entry>) -> Result<(), GitError> {
    let Some(Entry { id, mode }) = entry else {
        return found(index.remove(Path::new(path), 0)).map(drop);
    };
    index.remove_dir(Path::new(path), 0)?;
    let never = IndexTime::new(0, 0);
    Ok(index.add(&IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        mode,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path: path.into(),
    })?)
}

/// Git distrusts the stat data of files as new as the index. A newer index would end that doubt
/// and hide an edit made within the same second, so those entries lose their size, as in git.
fn smudge_racy_entries(index: &mut Index, written_second: i64) -> Result<(), GitError> {
    let is_racy = |entry: &IndexEntry| {
        entry.file_size > 0 && i64::from(entry.mtime.seconds()) >= written_second
    };
    for entry in index.iter().filter(is_racy).collect::<Vec<_>>() {
        index.add(&IndexEntry { file_size: 0, ..entry })?;
    }
    Ok(())
}
