//! Every change that the log and the tree make to a file system. A simulation overrides these to
//! fail them, and to learn what a power cut could undo. Reads go straight to the system.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};

/// The machine's own disk.
pub struct RealDisk;

/// Changes files. Nothing is durable until it is synced: bytes with their file, names with their folder.
pub trait Disk: Send + Sync {
    /// Makes a file that did not exist. The umask applies to `mode`.
    fn create(&self, path: &Path, mode: u32) -> io::Result<File> {
        File::options().write(true).create_new(true).mode(mode).open(path)
    }

    /// Writes all of `bytes`, or after an error any first part of them.
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        file.write_all_at(bytes, offset)
    }

    /// Shortens a file.
    fn truncate(&self, file: &File, len: u64) -> io::Result<()> {
        file.set_len(len)
    }

    /// Makes a file's bytes or a folder's names durable. After an error, the bytes that were
    /// waiting may never reach the disk, even though they still read back.
    fn sync(&self, file: &File) -> io::Result<()> {
        file.sync_data()
    }

    /// Renames atomically. Without flags, it replaces `to`.
    fn rename(&self, from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
        if flags.is_empty() {
            fs::rename(from, to)
        } else {
            Ok(renameat_with(CWD, from, CWD, to, flags)?)
        }
    }

    /// Deletes a file.
    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    /// Makes one folder.
    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    /// Deletes an empty folder.
    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }
}

impl Disk for RealDisk {}

impl dyn Disk {
    /// Syncs the file or folder at `path`.
    pub fn sync_path(&self, path: &Path) -> io::Result<()> {
        self.sync(&File::open(path)?)
    }

    /// Makes a folder and those above it.
    pub fn create_dirs(&self, path: &Path) -> io::Result<()> {
        let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
        missing.into_iter().rev().try_for_each(|folder| match self.create_dir(folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => Ok(()),
            made => made,
        })
    }

    /// Makes a folder somewhere beneath `base`, and makes the way to it durable.
    pub fn create_dirs_durably(&self, base: &Path, path: &Path) -> io::Result<()> {
        self.create_dirs(path)?;
        path.ancestors()
            .skip(1)
            .take_while(|it| it.starts_with(base))
            .try_for_each(|it| self.sync_path(it))
    }

    /// Replaces a file so that a crash leaves the old bytes or the new ones.
    pub fn write_durably(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let staged = path.with_added_extension("new");
        _ = self.remove_file(&staged);
        let file = self.create(&staged, 0o666)?;
        self.write(&file, 0, bytes)?;
        self.sync(&file)?;
        self.rename(&staged, path, RenameFlags::empty())?;
        path.parent().map_or(Ok(()), |folder| self.sync_path(folder))
    }
}
