//! Log storage in a folder, one file per segment.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use cartographer_schemas::ids::Seq;
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::{Position, Segment, Storage};

/// Segments grow in zero-filled steps: syncing a file that keeps its size takes half as long.
const PADDING_BYTES: u64 = 256 << 10;
static ZEROS: [u8; PADDING_BYTES as usize] = [0; PADDING_BYTES as usize];
const OPEN_FILES_MAX: usize = 48;

/// Segments named `<first sequence number, 20 digits>.seg` in one folder.
pub struct FileStorage {
    dir: PathBuf,
    aside_dir: PathBuf,
    readers: Cache<Seq, Arc<File>>,
    active: Mutex<Option<Active>>,
}

/// The segment being written.
struct Active {
    first: Seq,
    file: Arc<File>,
    len: u64,
}

impl FileStorage {
    /// Keeps segments in `dir`, and cut bytes in `aside_dir`. Touches nothing until it is used.
    pub fn new(dir: PathBuf, aside_dir: PathBuf) -> Self {
        Self { dir, aside_dir, readers: Cache::new(OPEN_FILES_MAX), active: Mutex::new(None) }
    }

    /// The name of a segment's file.
    pub fn file_name(first: Seq) -> String {
        format!("{first:020}.seg")
    }

    fn path(&self, first: Seq) -> PathBuf {
        self.dir.join(Self::file_name(first))
    }

    fn activate(&self, first: Seq) -> io::Result<Active> {
        let dir = File::open(&self.dir)?;
        let file =
            File::options().write(true).create(true).truncate(false).open(self.path(first))?;
        let len = file.metadata()?.len();
        if len == 0 {
            dir.sync_all()?;
        }
        Ok(Active { first, file: Arc::new(file), len })
    }
}

impl Storage for FileStorage {
    fn segments(&self) -> io::Result<Vec<Segment>> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut segments = Vec::new();
        for entry in entries {
            let entry = entry?;
            let name = entry.file_name();
            let first = name.to_str().and_then(|name| name.strip_suffix(".seg")?.parse().ok());
            if let Some(first) = first {
                let stat = entry.metadata()?;
                let revision = (stat.ctime() as u128) << 64 | stat.ctime_nsec() as u128;
                segments.push(Segment { first, len: stat.len(), revision });
            }
        }
        segments.sort_by_key(|segment| segment.first);
        Ok(segments)
    }

    fn read(&self, at: Position, len: usize) -> io::Result<Bytes> {
        let open = || File::open(self.path(at.segment)).map(Arc::new);
        let file = match self.readers.get_or_insert_with(&at.segment, open) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Bytes::new()),
            file => file?,
        };
        let mut bytes = vec![0; len];
        let mut filled = 0;
        while filled < len {
            match file.read_at(&mut bytes[filled..], at.offset + filled as u64)? {
                0 => break,
                count => filled += count,
            }
        }
        bytes.truncate(filled);
        Ok(bytes.into())
    }

    fn write(&self, at: Position, bytes: &[u8]) -> io::Result<()> {
        let mut slot = self.active.lock();
        let active = match slot.take().filter(|active| active.first == at.segment) {
            Some(active) => slot.insert(active),
            None => slot.insert(self.activate(at.segment)?),
        };
        let end = at.offset + bytes.len() as u64;
        if end >= active.len {
            let padded = (end + 1).next_multiple_of(PADDING_BYTES);
            active.file.write_all_at(&ZEROS[..(padded - end) as usize], end)?;
            active.len = padded;
        }
        active.file.write_all_at(bytes, at.offset)
    }

    fn sync(&self) -> io::Result<()> {
        let file = self.active.lock().as_ref().map(|active| active.file.clone());
        file.map_or(Ok(()), |file| file.sync_data())
    }

    fn cut(&self, at: Position) -> io::Result<()> {
        let mut active = self.active.lock();
        let dir = File::open(&self.dir)?;
        // Newest first, so that a crash here leaves no hole in the sequence.
        for segment in self.segments()?.iter().rev().take_while(|it| it.first >= at.segment) {
            if segment.first == at.segment && at.offset > 0 {
                let file = File::options().write(true).open(self.path(at.segment))?;
                file.sync_data()?;
                file.set_len(at.offset)?;
                file.sync_data()?;
            } else {
                self.readers.remove(&segment.first);
                fs::remove_file(self.path(segment.first))?;
                dir.sync_all()?;
            }
        }
        *active = None;
        Ok(())
    }

    fn replace(&self, segment: Seq, bytes: &[u8]) -> io::Result<()> {
        let mut active = self.active.lock();
        write_durably(&self.path(segment), bytes)?;
        self.readers.remove(&segment);
        *active = None;
        Ok(())
    }

    fn set_aside(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.aside_dir)?;
        self.aside_dir.parent().map_or(Ok(()), sync_dir)?;
        write_durably(&self.aside_dir.join(name), bytes)
    }
}

/// Replaces a file so that a crash leaves the old bytes or the new ones.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let staged = path.with_added_extension("new");
    let mut file = File::create(&staged)?;
    file.write_all(bytes)?;
    file.sync_data()?;
    fs::rename(staged, path)?;
    path.parent().map_or(Ok(()), sync_dir)
}

/// Makes the names in a folder durable.
pub fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}
