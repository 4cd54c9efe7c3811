//! Where git still holds a text that the log no longer does.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashSet;
use git2::{Oid, Repository};
use serde::Serialize;

use super::{GitError, setup, survey};

/// The commits and remotes that hold a text.
#[derive(Debug, Default, Serialize)]
pub struct Holders {
    /// The commits that have it in their message, or in a file that they changed.
    pub commits: Vec<String>,
    /// The remotes that had one of them at the last fetch or push.
    pub remotes: BTreeSet<String>,
}

impl Holders {
    /// Searches every commit under a ref, or in the reflog of `HEAD` or of the stash.
    pub fn find(root: &Path, holds: impl Fn(&[u8]) -> bool) -> Result<Self, GitError> {
        if !setup::has_own_repository(root) {
            return Ok(Self::default());
        }
        let repository = Repository::open(root)?;
        let mut tips = survey::tips(&repository, "refs/*")?;
        // libgit2 makes the file of a reflog that it is asked for and does not find.
        for name in ["HEAD", "refs/stash"] {
            if repository.reference_has_log(name)? {
                tips.extend(
                    repository
                        .reflog(name)?
                        .iter()
                        .map(|it| it.id_new())
                        .filter(|id| !id.is_zero()),
                );
            }
        }
        let commits = survey::commits(root, tips, &mut HashSet::default())?;
        let changes = survey::changes(root, &Vec::from_iter(&commits))?;
        let is_in_blob = |id: Oid| repository.find_blob(id).is_ok_and(|it| holds(it.content()));
        let holding = commits.iter().filter(|commit| {
            let mut files =
                changes[&commit.id].iter().filter_map(|(path, id)| Some((path, (*id)?)));
            holds(commit.message.as_bytes())
                || files.any(|(path, id)| holds(path.as_bytes()) || is_in_blob(id))
        });
        let holding: Vec<_> = holding.map(|commit| commit.id).collect();
        let remotes = remotes_with(root, &repository, &holding)?;
        Ok(Self { commits: holding.iter().map(Oid::to_string).collect(), remotes })
    }
}

fn remotes_with(
    root: &Path,
    repository: &Repository,
    commits: &[Oid],
) -> Result<BTreeSet<String>, GitError> {
    let mut remotes = BTreeSet::new();
    for name in repository.remotes()?.iter_bytes().map(String::from_utf8_lossy) {
        let refs = repository.references_glob(&format!("refs/remotes/{name}/*"))?.flatten();
        let mut pushed = HashSet::default();
        survey::commits(root, refs.filter_map(|it| it.target()).collect(), &mut pushed)?;
        if commits.iter().any(|id| pushed.contains(id)) {
            remotes.insert(name.into_owned());
        }
    }
    Ok(remotes)
}
