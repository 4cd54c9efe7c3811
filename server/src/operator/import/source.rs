//! The tree that is imported, as it lies on disk.

use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use cartographer_engine::commands::import::Mapping;
use cartographer_engine::wiki::{Page, ids, markdown_stem};
use cartographer_schemas::limits::OUTSIDE_FILE_BYTES_MAX;
use cartographer_schemas::{Code, Failure};

use super::Remark;
use crate::Error;

/// Everything in a folder, by path from that folder.
#[derive(Default)]
pub struct Source {
    root: PathBuf,
    pub files: Vec<SourceFile>,
    pub skipped: Vec<Remark>,
    pub hidden: Vec<String>,
}

/// A regular file.
pub struct SourceFile {
    pub path: String,
    pub bytes: u64,
    pub is_executable: bool,
}

impl Source {
    /// Lists `root`, without the KB's folder if that lies in it.
    pub fn list(root: &Path, kb: &Path) -> Result<Self, Error> {
        let root = root.canonicalize().map_err(Error::at(root))?;
        let kb = kb.canonicalize().ok();
        if kb.as_ref().is_some_and(|kb| root.starts_with(kb)) {
            let action = "Move it out first, or adopt it where it is with `serve --init`.";
            return Err(Failure::invalid("the source lies in the KB", action).into());
        }
        let mut source = Self { root: root.clone(), ..Self::default() };
        let mut folders = source.enter("").map_err(Error::at(&root))?;
        while let Some(folder) = folders.pop() {
            match source.enter_unless(&folder, kb.as_deref()) {
                Ok(subfolders) => folders.extend(subfolders),
                Err(error) => source.skip(folder, format!("it cannot be read: {error}")),
            }
        }
        source.files.sort_by(|one, other| one.path.cmp(&other.path));
        source.hidden.sort();
        Ok(source)
    }

    fn enter_unless(&mut self, folder: &str, kb: Option<&Path>) -> io::Result<Vec<String>> {
        if kb == Some(&self.root.join(folder)) { Ok(Vec::new()) } else { self.enter(folder) }
    }

    /// Takes in a folder's files, and gives its subfolders. Each ends in `/`.
    fn enter(&mut self, folder: &str) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(self.root.join(folder))?;
        let entries = entries.collect::<io::Result<Vec<_>>>()?;
        Ok(entries.iter().filter_map(|entry| self.sort_in(folder, entry)).collect())
    }

    /// Files an entry under what it is, or gives it back if it is a folder.
    fn sort_in(&mut self, folder: &str, entry: &DirEntry) -> Option<String> {
        let name = entry.file_name();
        let path = [folder, &name.to_string_lossy()].concat();
        match entry.metadata() {
            _ if path[folder.len()..].starts_with('.') => self.hidden.push(path),
            _ if name.to_str().is_none() => self.skip(path, "its name is not UTF-8"),
            Ok(stat) if stat.is_dir() => return Some(path + "/"),
            Ok(stat) if stat.is_file() => {
                let is_executable = stat.mode() & 0o100 != 0 && markdown_stem(&path).is_none();
                self.files.push(SourceFile { path, bytes: stat.len(), is_executable });
            }
            Ok(stat) if stat.is_symlink() => self.skip(path, "it is a symbolic link"),
            Ok(_) => self.skip(path, "it is not a regular file"),
            Err(error) => self.skip(path, format!("it cannot be read: {error}")),
        }
        None
    }

    fn skip(&mut self, source: String, cause: impl Into<String>) {
        self.skipped.push(Remark { source, cause: cause.into() });
    }

    /// Refuses a mapping of a folder that holds no file, which is most likely a typo.
    pub fn check(&self, mapping: &Mapping) -> Result<(), Failure> {
        let holds_files = |folder: &str| {
            let prefix = format!("{folder}/");
            folder.is_empty() || self.files.iter().any(|it| ids::nfc(&it.path).starts_with(&prefix))
        };
        mapping.maps.iter().find(|(folder, _)| !holds_files(folder)).map_or(
            Ok(()),
            |(folder, _)| {
                let message = format!("the source has no folder {folder:?} with files in it");
                Err(Failure::new(Code::NotFound, message, "Name it by its path from the source."))
            },
        )
    }

    /// The folder's own name.
    pub fn name(&self) -> String {
        self.root.file_name().unwrap_or(self.root.as_os_str()).to_string_lossy().into_owned()
    }

    pub fn read(&self, file: &SourceFile) -> Result<Bytes, Failure> {
        if file.bytes > OUTSIDE_FILE_BYTES_MAX as u64 {
            return Err(Failure::too_large(
                "the file",
                file.bytes as usize,
                OUTSIDE_FILE_BYTES_MAX,
            ));
        }
        fs::read(self.root.join(&file.path)).map(Bytes::from).map_err(|error| {
            Failure::new(Code::Unavailable, format!("it cannot be read: {error}"), "Fix that.")
        })
    }

    /// What a page holds, if it can be read.
    pub fn parse(&self, file: &SourceFile) -> Option<Arc<Page>> {
        markdown_stem(&file.path)?;
        self.read(file).ok().map(|content| Page::parse(&content).into())
    }
}
