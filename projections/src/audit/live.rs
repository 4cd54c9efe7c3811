//! The file that lines are appended to, held under its lock.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cartographer_engine::log::sync_dir;

use super::codec::{Stored, is_blank};
use super::{AuditError, Flaw, folder_of, if_present};

/// A batch is written and synced once it has grown this far.
pub const BATCH_BYTES: usize = 240 << 10;
/// How far back a power cut can have left holes: a batch, with the line that filled it.
const UNSYNCED_BYTES: u64 = 256 << 10;
const SECTOR_BYTES: usize = 512;
const BLOCK_BYTES: usize = 16 << 10;

/// Dropping it releases the lock.
pub struct LiveFile {
    file: File,
    path: PathBuf,
    /// Where the last whole line ends.
    pub end: u64,
    /// That line's hash.
    pub last_hash: Option<String>,
    /// What a crash left after it.
    torn: Vec<u8>,
}

impl LiveFile {
    /// Creates the file if need be, waits for its lock and reads its tail.
    pub fn lock(path: &Path) -> Result<Self, AuditError> {
        let io = AuditError::io(path);
        fs::create_dir_all(folder_of(path)).map_err(&io)?;
        let file = open_locked(path, &appending(), File::lock).map_err(&io)?;
        let (end, torn) = split_tail(&file).map_err(&io)?;
        let last_line = line_before(&file, end).map_err(&io)?;
        let last_hash = hash_of(&last_line);
        // Text that no writer of audit lines left must not be cut as if it were torn.
        let is_ours = matches!(torn[..], [] | [0 | b'{'] | [0, _, ..] | [b'{', 0 | b'"', ..]);
        if !is_ours || (last_hash.is_none() && !last_line.is_empty()) {
            return Err(AuditError::file(path, Flaw::ForeignTail));
        }
        Ok(Self { file, path: path.to_owned(), end, last_hash, torn })
    }

    /// Where the file lies.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its size, torn bytes included.
    pub fn size(&self) -> u64 {
        self.end + self.torn.len() as u64
    }

    /// When it last changed.
    pub fn modified(&self) -> Result<SystemTime, AuditError> {
        self.file.metadata().and_then(|stat| stat.modified()).map_err(AuditError::io(&self.path))
    }

    /// Whether the line that ends at `offset` has this hash.
    pub fn has_line(&self, offset: u64, hash: &str) -> Result<bool, AuditError> {
        Ok(offset <= self.end
            && has_line(&self.file, offset, hash).map_err(AuditError::io(&self.path))?)
    }

    /// Makes the file durable with `lines`, whose last hash is given, at its end.
    pub fn append(&mut self, lines: &[u8], last_hash: String) -> Result<(), AuditError> {
        // Lines come out the same each time, so one that we tore only needs its remainder.
        if !lines.starts_with(&self.torn) {
            self.set_torn_aside()?;
        }
        let io = AuditError::io(&self.path);
        self.file.write_all(&lines[self.torn.len()..]).map_err(&io)?;
        self.file.sync_data().map_err(&io)?;
        if self.end == 0 {
            sync_dir(folder_of(&self.path)).map_err(&io)?;
        }
        self.end += lines.len() as u64;
        (self.last_hash, self.torn) = (Some(last_hash), Vec::new());
        Ok(())
    }

    /// Leaves whole lines only, all of them on disk.
    pub fn seal(&mut self) -> Result<(), AuditError> {
        self.set_torn_aside()?;
        self.file.sync_data().map_err(AuditError::io(&self.path))
    }

    /// Drops everything from `offset` on.
    pub fn cut(self, offset: u64) -> Result<(), AuditError> {
        self.file.set_len(offset).map_err(AuditError::io(&self.path))
    }

    /// Moves the torn bytes to `<file>.torn`. Their writer will write its lines again.
    fn set_torn_aside(&mut self) -> Result<(), AuditError> {
        if self.torn.is_empty() {
            return Ok(());
        }
        let path = self.path.with_added_extension("torn");
        let keep = |mut aside: File| {
            aside.write_all(&[&self.torn[..], b"\n"].concat())?;
            aside.sync_data()
        };
        appending().open(&path).and_then(keep).map_err(AuditError::io(&path))?;
        self.file.set_len(self.end).map_err(AuditError::io(&self.path))?;
        self.torn.clear();
        Ok(())
    }
}

/// Locks the file that `path` names once the lock is ours: a rotation may move it while we wait.
pub fn open_locked(
    path: &Path,
    options: &OpenOptions,
    lock: fn(&File) -> io::Result<()>,
) -> io::Result<File> {
    let identity = |stat: fs::Metadata| (stat.dev(), stat.ino());
    loop {
        let file = options.open(path)?;
        lock(&file)?;
        if if_present(fs::metadata(path))?.map(identity) == Some(identity(file.metadata()?)) {
            return Ok(file);
        }
    }
}

/// Whether the line that ends at `offset` has this hash.
pub fn has_line(file: &File, offset: u64, hash: &str) -> io::Result<bool> {
    Ok((1..=file.metadata()?.len()).contains(&offset)
        && read(file, offset - 1..offset)? == b"\n"
        && hash_of(&line_before(file, offset)?).as_deref() == Some(hash))
}

fn appending() -> OpenOptions {
    File::options().read(true).append(true).create(true).mode(0o640).clone()
}

fn hash_of(line: &[u8]) -> Option<String> {
    Stored::parse(line).ok().map(|line| line.link().hash.to_owned())
}

/// Where the whole lines end, and the bytes after them. A line that lacks only its newline gets it.
fn split_tail(mut file: &File) -> io::Result<(u64, Vec<u8>)> {
    let len = file.metadata()?.len();
    let hole = first_hole(file, len)?;
    let end = after_last(file, hole.unwrap_or(len), |byte| byte == b'\n')?;
    let rest = read(file, end..len)?;
    if !rest.is_empty() && (is_blank(&rest) || hash_of(&rest).is_some()) {
        file.write_all(b"\n")?;
        return Ok((len + 1, Vec::new()));
    }
    Ok((end, rest))
}

/// The last line before `end` that is not blank; empty if there is none.
fn line_before(file: &File, end: u64) -> io::Result<Vec<u8>> {
    let end = after_last(file, end, |byte| !byte.is_ascii_whitespace())?;
    read(file, after_last(file, end, |byte| byte == b'\n')?..end)
}

/// The offset after the last matching byte before `end`, or 0.
fn after_last(file: &File, mut end: u64, matches: fn(u8) -> bool) -> io::Result<u64> {
    while end > 0 {
        let start = end.saturating_sub(BLOCK_BYTES as u64);
        if let Some(at) = read(file, start..end)?.into_iter().rposition(matches) {
            return Ok(start + at as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

/// The end of the first sector that never reached the disk. It reads as zeros, which JSON never holds.
fn first_hole(file: &File, len: u64) -> io::Result<Option<u64>> {
    let first = len.saturating_sub(UNSYNCED_BYTES).next_multiple_of(SECTOR_BYTES as u64);
    for start in (first..len).step_by(BLOCK_BYTES) {
        let block = read(file, start..len.min(start + BLOCK_BYTES as u64))?;
        if let Some(at) = block.chunks(SECTOR_BYTES).position(|it| it.last() == Some(&0)) {
            return Ok(Some(len.min(start + ((at + 1) * SECTOR_BYTES) as u64)));
        }
    }
    Ok(None)
}

fn read(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes)
}
