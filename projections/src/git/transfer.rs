//! A repository's history as refs and one pack, for backups.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::Command;

use git2::build::CheckoutBuilder;
use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

use super::checkout::head_ref;
use super::{GitError, setup};

/// A repository's refs at one moment.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refs {
    /// The ref that is checked out, or `HEAD` when detached.
    head: String,
    /// The object that each ref points at.
    targets: BTreeMap<String, String>,
    /// The commits at which a shallow clone ends, one a line.
    shallow: Option<String>,
}

impl Refs {
    /// Writes everything that the refs at `root` reach to `pack`. `None` if it is no repository.
    pub fn pack(root: &Path, pack: &File) -> Result<Option<Self>, GitError> {
        if !setup::has_own_repository(root) {
            return Ok(None);
        }
        let repository = Repository::open(root)?;
        let target =
            |it: git2::Reference| Some((it.name().ok()?.to_owned(), it.target()?.to_string()));
        let all = repository.references()?.flatten().chain(repository.find_reference("HEAD"));
        let refs = Self {
            head: head_ref(repository.path())?,
            targets: all.filter_map(target).collect(),
            shallow: fs::read_to_string(repository.commondir().join("shallow")).ok(),
        };
        let mut wanted = tempfile::tempfile()?;
        refs.targets.values().try_for_each(|id| writeln!(wanted, "{id}"))?;
        wanted.rewind()?;
        // The program copies the deltas that are there; libgit2 would compute them all again.
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(repository.path());
        git.args(["pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset"]);
        let failed =
            |why: String| GitError::Off(format!("`git pack-objects` failed: {}", why.trim()));
        let ran = git
            .stdin(wanted)
            .stdout(pack.try_clone()?)
            .output()
            .map_err(|it| failed(it.to_string()))?;
        if ran.status.success() {
            Ok(Some(refs))
        } else {
            Err(failed(String::from_utf8_lossy(&ran.stderr).into()))
        }
    }

    /// Makes a repository of the pack at `root`, and checks its files out.
    pub fn unpack(&self, root: &Path, pack: &mut impl Read) -> Result<(), GitError> {
        let repository = setup::create(root)?;
        self.shallow
            .iter()
            .try_for_each(|ends| fs::write(repository.path().join("shallow"), ends))?;
        if !self.targets.is_empty() {
            let objects = repository.odb()?;
            let mut writer = objects.packwriter()?;
            io::copy(pack, &mut writer)?;
            writer.commit()?;
        }
        for (name, id) in &self.targets {
            if name != "HEAD" && !name.starts_with("refs/") {
                return Err(
                    git2::Error::from_str("the archive names something that is not a ref").into()
                );
            }
            repository.reference(
                name,
                Oid::from_str_ext(id, repository.object_format())?,
                true,
                "",
            )?;
        }
        if self.head != "HEAD" {
            repository.set_head(&self.head)?;
        }
        if repository.head().is_ok() {
            repository.checkout_head(Some(CheckoutBuilder::new().force()))?;
        }
        // These entries would pass for a person's work, which pending commits give way to.
        Ok(super::store::if_present(fs::remove_dir_all(repository.path().join("logs")))
            .map(drop)?)
    }
}
