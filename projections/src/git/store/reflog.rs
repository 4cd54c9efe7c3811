//! Reflogs: we note our updates there, and learn from `HEAD`'s what a person has done.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use git2::{Oid, Repository};
use jiff::Timestamp;

use super::{if_present, make_parent};

const OUR_MESSAGE: &str = "\tcartographer: commit\n";

pub(super) fn append(file: &Path, old: Option<Oid>, new: Oid, committer: &str) -> io::Result<()> {
    make_parent(file)?;
    let old = old.map_or_else(|| "00".repeat(new.as_bytes().len()), |id| id.to_string());
    let line = format!("{old} {new} {committer}{OUR_MESSAGE}");
    File::options().append(true).create(true).open(file)?.write_all(line.as_bytes())
}

/// When a person last committed, switched, stashed, reset or pulled, unless we have committed since.
pub fn person_acted_at(repository: &Repository) -> io::Result<Option<Timestamp>> {
    let Some(mut file) = if_present(File::open(repository.path().join("logs/HEAD")))? else {
        return Ok(None);
    };
    let metadata = file.metadata()?;
    file.seek(SeekFrom::Start(metadata.len().saturating_sub(OUR_MESSAGE.len() as u64)))?;
    let mut end = Vec::new();
    file.read_to_end(&mut end)?;
    let is_theirs = !end.is_empty() && end != OUR_MESSAGE.as_bytes();
    Ok(Timestamp::try_from(metadata.modified()?).ok().filter(|_| is_theirs))
}

/// The latest commit that we put on `HEAD`, even if it has been reset away since.
pub fn our_latest_commit(repository: &Repository) -> Option<Oid> {
    our_commits(repository).pop()
}

/// The last commit of each batch that we put on `HEAD`, oldest first.
pub fn our_commits(repository: &Repository) -> Vec<Oid> {
    let reflog = fs::read(repository.path().join("logs/HEAD")).unwrap_or_default();
    let id =
        |line: &str| Oid::from_str_ext(line.split(' ').nth(1)?, repository.object_format()).ok();
    let reflog = String::from_utf8_lossy(&reflog);
    reflog.split_inclusive('\n').filter(|line| line.ends_with(OUR_MESSAGE)).filter_map(id).collect()
}
