//! Files that placement took out of the tree: deleted if the log has their bytes, else set aside.
//!
//! This waits until the next sync. Freeing blocks is the slowest step of replacing a file, and an
//! editor that had the old one open gets time to finish writing to it.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use cartographer_engine::log::LogError;
use cartographer_engine::wiki::{File, Wiki};
use rustix::fs::RenameFlags;

use super::place::io_at;
use super::{Tree, TreeError, look, unless_missing};

/// A power cut loses whole sectors of a file.
const SECTOR_BYTES: usize = 512;

/// A file in the staging folder that once lay at `path`.
pub struct Displaced {
    pub staged: PathBuf,
    pub path: Arc<str>,
    /// What it is expected to be, the likeliest last.
    pub versions: Vec<Arc<File>>,
}

/// What lies at a path, without following a link.
pub enum OnDisk {
    Nothing,
    File(Bytes, Box<Metadata>),
    Other,
}

impl OnDisk {
    pub fn read(path: &Path) -> io::Result<Self> {
        Ok(match unless_missing(fs::symlink_metadata(path))? {
            None => Self::Nothing,
            Some(stat) if stat.is_file() => Self::File(look::read(path, &stat)?, Box::new(stat)),
            Some(_) => Self::Other,
        })
    }
}

impl Tree {
    /// Deals with every displaced file. Returns those set aside: each path, and its name there.
    pub(super) fn dispose_displaced(
        &self,
        wiki: &Wiki,
    ) -> Result<Vec<(String, PathBuf)>, TreeError> {
        let mut set_aside = Vec::new();
        while let Some(file) = { self.displaced.lock().pop() } {
            let is_logged =
                |content: &[u8]| is_version_of(wiki, content, file.versions.iter().rev());
            match self.dispose(wiki, &file.staged, &file.path, is_logged) {
                Ok(name) => set_aside.extend(name.map(|name| (file.path.to_string(), name))),
                Err(error) => {
                    self.displaced.lock().push(file);
                    return Err(error);
                }
            }
        }
        set_aside.sort();
        Ok(set_aside)
    }

    /// Deals with what a crash left in the staging folder, which is mostly versions of owed files.
    pub(super) fn dispose_leftovers(&self, wiki: &Wiki) -> Result<(), TreeError> {
        let mut leftovers: Vec<_> = fs::read_dir(&self.staging)
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path())
            .collect();
        if leftovers.is_empty() {
            return Ok(());
        }
        leftovers.sort();
        let owed = self.owed.lock().clone();
        let versions = owed.iter().flat_map(|(path, olds)| wiki.file(path).into_iter().chain(olds));
        let logged: HashSet<_> = versions
            .map(|file| Ok(blake3::hash(&wiki.content_uncached(file)?)))
            .collect::<Result<_, LogError>>()?;
        let is_logged = |content: &[u8]| {
            Ok(content.iter().all(|&byte| byte == 0) || logged.contains(&blake3::hash(content)))
        };
        leftovers
            .iter()
            .try_for_each(|staged| self.dispose(wiki, staged, "unplaced", is_logged).map(drop))
    }

    fn dispose(
        &self,
        wiki: &Wiki,
        staged: &Path,
        path: &str,
        is_logged: impl Fn(&[u8]) -> Result<bool, LogError>,
    ) -> Result<Option<PathBuf>, TreeError> {
        let disposed = match OnDisk::read(staged).map_err(io_at(path))? {
            OnDisk::Nothing => Ok(None),
            OnDisk::File(content, _) if is_logged(&content)? => {
                self.disk.remove_file(staged).map(|()| None)
            }
            _ => self.set_aside(wiki, staged, path).map(Some),
        };
        disposed.map_err(io_at(path))
    }

    fn set_aside(&self, wiki: &Wiki, staged: &Path, path: &str) -> io::Result<PathBuf> {
        let seq = wiki.cursor().map_or(0, |cursor| cursor.head.seq);
        let mut names = (1..).map(|copy| Path::new(&format!("tree-{seq}-{copy}")).join(path));
        let name = names
            .find(|name| self.aside.join(name).symlink_metadata().is_err())
            .unwrap_or_default();
        let target = self.aside.join(&name);
        let folder = target.parent().unwrap_or(&self.aside);
        self.disk.create_dirs_durably(self.aside.parent().unwrap_or(&self.root), folder)?;
        self.disk.rename(staged, &target, RenameFlags::empty())?;
        self.disk.sync_path(folder)?;
        tracing::warn!(
            "{path:?} held bytes that the log does not have; they are set aside as {name:?}"
        );
        Ok(name)
    }
}

/// Whether `content` is one of `versions`, or what a crash leaves of one: cut at a sector, or
/// with sectors of zeros.
pub fn is_version_of<'a>(
    wiki: &Wiki,
    content: &[u8],
    versions: impl Iterator<Item = &'a Arc<File>>,
) -> Result<bool, LogError> {
    for version in versions {
        let version = wiki.content_uncached(version)?;
        let mut sectors = content.chunks(SECTOR_BYTES).zip(version.chunks(SECTOR_BYTES));
        let is_cut = content.len() < version.len() && content.len().is_multiple_of(SECTOR_BYTES);
        if (is_cut || content.len() == version.len())
            && sectors.all(|(ours, logged)| ours == logged || ours.iter().all(|&byte| byte == 0))
        {
            return Ok(true);
        }
    }
    Ok(false)
}
