//! Brings files on disk to their logged versions.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use cartographer_engine::log::{LogError, sync_dir};
use cartographer_engine::wiki::{File, Layout, Wiki};
use rayon::prelude::*;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::look::read;
use super::{Exclusion, Tree, folder_of, is_executable, unless_missing};

/// A power cut loses whole sectors of a file.
const SECTOR_BYTES: usize = 512;
const PARALLEL_FILES_MIN: usize = 8;

/// Why a file could not be placed. It stays owed.
#[derive(Debug, thiserror::Error)]
pub enum TreeError {
    /// The disk refused.
    #[error("cannot place {0}: {1}")]
    Io(String, io::Error),
    /// The way to it leads out of the KB.
    #[error("cannot place {0}: {1}")]
    Excluded(String, Exclusion),
    /// Its content could not be read.
    #[error(transparent)]
    Log(#[from] LogError),
}

/// What a replay of the tree did.
#[derive(Debug, Default)]
pub struct Restored {
    /// How many files it wrote.
    pub written: usize,
    /// The files that differed: each path, and the name that its bytes were set aside under.
    pub set_aside: Vec<(String, PathBuf)>,
}

impl Tree {
    /// Notes that `path` must be brought up to date, and that `old` may be what lies there.
    pub fn owe(&self, path: &str, old: Option<&Arc<File>>) {
        self.owed.lock().entry(path.into()).or_default().extend(old.cloned());
    }

    /// Whether `path` is still to be brought up to date.
    pub fn owes(&self, path: &str) -> bool {
        self.owed.lock().contains_key(path)
    }

    /// Stops owing `path`, which is no longer the log's to write.
    pub fn forgive(&self, path: &str) {
        self.owed.lock().remove(path);
    }

    /// Places the difference between two versions, and whatever an earlier call could not place.
    pub fn place(&self, before: &Wiki, after: &Wiki) -> Result<(), TreeError> {
        for (old, new) in after.files_changed_since(before) {
            old.or(new).into_iter().for_each(|file| self.owe(file.path(), old));
        }
        self.settle(after).map(drop)
    }

    /// After a crash: places the owed files, except where a person has since edited them.
    pub fn recover(&self, wiki: &Wiki) -> Result<(), TreeError> {
        let owed = self.owed.lock().clone();
        let staged = fs::read_dir(&self.staging).into_iter().flatten().flatten();
        for leftover in staged.map(|entry| entry.path()) {
            let versions =
                owed.iter().flat_map(|(path, olds)| wiki.file(path).into_iter().chain(olds));
            self.dispose(wiki, &leftover, "unplaced", versions)?;
        }
        for (path, olds) in &owed {
            let file = wiki.file(path);
            let is_ours = match self.read_regular(&self.root.join(&**path)).map_err(io_at(path))? {
                OnDisk::Nothing => true,
                OnDisk::Other => false,
                OnDisk::File(content, _) => {
                    is_version_of(wiki, &content, file.into_iter().chain(olds.iter().rev()))?
                }
            };
            if !is_ours || self.enter(folder_of(path)).is_err() {
                self.forgive(path);
            }
        }
        self.settle(wiki).map(drop)
    }

    /// Makes every logged file what the log says. Files that the log does not know stay.
    pub fn restore(&self, wiki: &Wiki) -> Result<Restored, TreeError> {
        for path in self.differing(wiki)? {
            self.enter(folder_of(&path)).map_err(|why| TreeError::Excluded(path.clone(), why))?;
            self.owe(&path, None);
        }
        self.settle(wiki)
    }

    /// The logged files whose bytes or mode differ on disk, or that are missing.
    pub fn differing(&self, wiki: &Wiki) -> Result<Vec<String>, TreeError> {
        let check = |file: &Arc<File>| {
            let on_disk =
                self.read_regular(&self.root.join(file.path())).map_err(io_at(file.path()))?;
            Ok(match on_disk {
                OnDisk::File(content, stat)
                    if is_executable(&stat) == file.is_executable()
                        && wiki.content_uncached(file)? == content =>
                {
                    self.saw(file, &stat);
                    None
                }
                _ => Some(file.path().to_owned()),
            })
        };
        wiki.files()
            .collect::<Vec<_>>()
            .into_par_iter()
            .filter_map(|it| check(it).transpose())
            .collect()
    }

    fn settle(&self, wiki: &Wiki) -> Result<Restored, TreeError> {
        let owed = self.owed.lock().clone();
        // Removals go first: a new file may need the name of a folder, or differ only by case.
        let (puts, removals): (Vec<_>, Vec<_>) =
            owed.iter().partition(|(path, _)| wiki.file(path).is_some());
        let settle = |(path, olds): (&Arc<str>, &Vec<Arc<File>>)| {
            let displaced = match wiki.file(path) {
                Some(file) => self.put(file, &wiki.content_uncached(file)?),
                None => self.remove(wiki.layout(), path),
            };
            self.unsynced.lock().insert(path.clone());
            let displaced = displaced.map_err(io_at(path))?;
            let versions = olds.iter().rev().chain(wiki.file(path));
            let aside = displaced.map(|it| self.dispose(wiki, &it, path, versions)).transpose()?;
            self.forgive(path);
            Ok(aside.flatten().map(|aside| (path.to_string(), aside)))
        };
        let written = puts.len();
        let mut results: Vec<Result<_, TreeError>> = removals.into_iter().map(settle).collect();
        if written < PARALLEL_FILES_MIN {
            results.extend(puts.into_iter().map(settle));
        } else {
            results.par_extend(puts.into_par_iter().map(settle));
        }
        let set_aside =
            results.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
        Ok(Restored { written, set_aside })
    }

    /// Puts a file in place. Returns where the file that it displaced now lies.
    fn put(&self, file: &File, content: &[u8]) -> io::Result<Option<PathBuf>> {
        let target = self.root.join(file.path());
        let old = unless_missing(fs::symlink_metadata(&target))?;
        let staged =
            self.stage(content, file.is_executable(), old.as_ref().filter(|it| it.is_file()))?;
        let displaced = self.swap_in(&staged, &target, old.is_some());
        let displaced = displaced.inspect_err(|_| _ = fs::remove_file(&staged))?;
        if let Ok(stat) = fs::symlink_metadata(&target)
            && stat.len() == content.len() as u64
        {
            self.saw(file, &stat);
        }
        Ok(displaced)
    }

    fn stage(
        &self,
        content: &[u8],
        executable: bool,
        old: Option<&Metadata>,
    ) -> io::Result<PathBuf> {
        let path = self.staged_name();
        let mode = if executable { 0o777 } else { 0o666 };
        let create = || fs::File::options().write(true).create_new(true).mode(mode).open(&path);
        let mut file = in_folder(&self.staging, create)?;
        // A page that its owner made private stays private.
        let permissions = old.map(|old| {
            let plain = old.mode() & 0o666;
            fs::Permissions::from_mode(if executable {
                plain | (plain & 0o444) >> 2
            } else {
                plain
            })
        });
        let written =
            permissions.map_or(Ok(()), |it| file.set_permissions(it)).and(file.write_all(content));
        written.inspect_err(|_| _ = fs::remove_file(&path))?;
        Ok(path)
    }

    fn swap_in(
        &self,
        staged: &Path,
        target: &Path,
        is_occupied: bool,
    ) -> io::Result<Option<PathBuf>> {
        let flags = if is_occupied { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        let folder = target.parent().unwrap_or(&self.root);
        let rename = || Ok(renameat_with(CWD, staged, CWD, target, flags)?);
        match in_folder(folder, rename) {
            Ok(()) => Ok(is_occupied.then(|| staged.to_owned())),
            // NFS and some container mounts lack these flags. There the old file leaves first.
            Err(error)
                if [Errno::INVAL, Errno::NOTSUP, Errno::NOSYS]
                    .map(Some)
                    .contains(&Errno::from_io_error(&error)) =>
            {
                let displaced = self.take_away(target)?;
                in_folder(folder, || fs::rename(staged, target)).map(|()| displaced)
            }
            Err(error) => Err(error),
        }
    }

    /// Removes a file, and the folders that this empties. Returns where the file now lies.
    fn remove(&self, layout: Layout, path: &str) -> io::Result<Option<PathBuf>> {
        let target = self.root.join(path);
        let displaced = if target.is_dir() { None } else { self.take_away(&target)? };
        self.seen.write().remove(path);
        let kept_depth = usize::from(layout == Layout::Standard);
        let folders =
            Path::new(path).ancestors().skip(1).filter(|it| it.iter().count() > kept_depth);
        _ = folders.map(|folder| self.root.join(folder)).try_for_each(fs::remove_dir);
        Ok(displaced)
    }

    fn take_away(&self, target: &Path) -> io::Result<Option<PathBuf>> {
        let staged = self.staged_name();
        let moved = unless_missing(in_folder(&self.staging, || fs::rename(target, &staged)))?;
        Ok(moved.map(|()| staged))
    }

    /// Deletes a displaced file if the log has its bytes, and otherwise sets it aside.
    fn dispose<'a>(
        &self,
        wiki: &Wiki,
        displaced: &Path,
        path: &str,
        versions: impl Iterator<Item = &'a Arc<File>>,
    ) -> Result<Option<PathBuf>, TreeError> {
        if let OnDisk::File(content, _) = self.read_regular(displaced).map_err(io_at(path))?
            && is_version_of(wiki, &content, versions)?
        {
            return fs::remove_file(displaced).map(|()| None).map_err(io_at(path));
        }
        let seq = wiki.cursor().map_or(0, |cursor| cursor.head.seq);
        let names = (1..).map(|copy| Path::new(&format!("tree-{seq}-{copy}")).join(path));
        let name = names
            .into_iter()
            .find(|it| self.aside.join(it).symlink_metadata().is_err())
            .unwrap_or_default();
        let aside = self.aside.join(&name);
        let folder = aside.parent().unwrap_or(&self.aside);
        in_folder(folder, || fs::rename(displaced, &aside))
            .and_then(|()| sync_dir(folder))
            .map_err(io_at(path))?;
        tracing::warn!(
            "{path:?} held bytes that the log does not have; they are set aside as {name:?}"
        );
        Ok(Some(name))
    }

    fn read_regular(&self, path: &Path) -> io::Result<OnDisk> {
        Ok(match unless_missing(fs::symlink_metadata(path))? {
            None => OnDisk::Nothing,
            Some(stat) if stat.is_file() => OnDisk::File(read(path, &stat)?, Box::new(stat)),
            Some(_) => OnDisk::Other,
        })
    }

    fn staged_name(&self) -> PathBuf {
        let count = self.staged_count.fetch_add(1, Ordering::Relaxed);
        self.staging.join(format!("{}-{count}", std::process::id()))
    }
}

enum OnDisk {
    Nothing,
    File(bytes::Bytes, Box<Metadata>),
    Other,
}

/// Whether `content` is one of `versions`, or what a crash leaves of one: cut at a sector, or
/// with sectors of zeros.
fn is_version_of<'a>(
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

/// Runs `action`, making `folder` first if it turns out to be missing.
fn in_folder<T>(folder: &Path, action: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match action() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| action())
        }
        result => result,
    }
}

fn io_at(path: &str) -> impl Fn(io::Error) -> TreeError {
    move |error| TreeError::Io(path.to_owned(), error)
}
