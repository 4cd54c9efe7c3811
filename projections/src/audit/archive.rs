//! The folder of rotated segments, and its index.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cartographer_engine::log::{sync_dir, write_durably};
use cartographer_schemas::audit::{Checkpoint, GENESIS, INDEX_VERSION, Index};
use ed25519_dalek::SigningKey;
use jiff::Timestamp;

use super::codec::{self, Stored};
use super::live::LiveFile;
use super::{AuditError, Flaw, folder_of, if_present};

const INDEX_NAME: &str = "checkpoints.json";
const SECONDS_PER_DAY: u64 = 24 * 60 * 60;

/// Read and changed only under the lock of the live file.
pub struct Archive {
    dir: PathBuf,
    /// Empty until the first rotation.
    pub index: Index,
}

impl Archive {
    /// Where the segments of `file` go unless the settings say otherwise.
    pub fn beside(file: &Path) -> PathBuf {
        file.with_file_name("audit-archive")
    }

    /// Reads the index, without checking its signature.
    pub fn read(dir: &Path) -> Result<Self, AuditError> {
        let path = dir.join(INDEX_NAME);
        let index = match if_present(fs::read(&path)).map_err(AuditError::io(&path))? {
            Some(text) => parse_index(&text).map_err(|flaw| AuditError::file(&path, flaw))?,
            None => Index { version: INDEX_VERSION, segments: Vec::new(), sig: None },
        };
        Ok(Self { dir: dir.to_owned(), index })
    }

    /// Deletes the index and every file that is named like a segment.
    pub fn clear(dir: &Path) -> io::Result<()> {
        for entry in if_present(fs::read_dir(dir))?.into_iter().flatten() {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(is_segment_name) {
                fs::remove_file(entry.path())?;
            }
        }
        if_present(fs::remove_file(dir.join(INDEX_NAME))).map(drop)
    }

    /// Where the index lies.
    pub fn index_path(&self) -> PathBuf {
        self.dir.join(INDEX_NAME)
    }

    /// Where a segment lies.
    pub fn path(&self, segment: &Checkpoint) -> PathBuf {
        self.dir.join(&segment.name)
    }

    /// A segment's file, unless it was deleted.
    pub fn open(&self, segment: &Checkpoint) -> Result<Option<File>, AuditError> {
        let path = self.path(segment);
        if_present(File::open(&path)).map_err(AuditError::io(&path))
    }

    /// The hash that the live file goes on from.
    pub fn last_hash(&self) -> &str {
        self.index.segments.last().map_or(GENESIS, |segment| &segment.last_hash)
    }

    /// What the index's signature covers.
    pub fn signed_bytes(&self) -> Vec<u8> {
        codec::to_json(&Index { sig: None, ..self.index.clone() })
    }

    /// The first step of a rotation: adds the live file to the index.
    pub fn list(
        &mut self,
        live: &mut LiveFile,
        now: Timestamp,
        key: &SigningKey,
    ) -> Result<(), AuditError> {
        live.seal()?;
        let mut checkpoint = describe(live.path()).map_err(AuditError::io(live.path()))?;
        let segments = &mut self.index.segments;
        let time = now.strftime("%Y%m%dT%H%M%S.%9fZ");
        checkpoint.name = format!("{time}.{:06}.jsonl", segments.len() + 1);
        // The flag binds the whole chain, which may have begun unsigned.
        checkpoint.signing_required &= segments.iter().all(|it| it.signing_required);
        segments.push(checkpoint);
        self.index.sig = Some(codec::sign(key, &self.signed_bytes()));
        let path = self.index_path();
        fs::create_dir_all(&self.dir)
            .and_then(|()| sync_dir(folder_of(&self.dir)))
            .and_then(|()| write_durably(&path, &codec::to_json(&self.index)))
            .map_err(AuditError::io(&path))
    }

    /// The entry of the live file, if a rotation has listed it and not yet moved it.
    pub fn entry_of(&self, live: &LiveFile) -> Option<&Checkpoint> {
        self.index.segments.last().filter(|it| Some(&it.last_hash) == live.last_hash.as_ref())
    }

    /// Deletes the segments that have not changed for `days`; none if that is 0.
    pub fn expire(&self, days: u64) -> Result<(), AuditError> {
        if days == 0 {
            return Ok(());
        }
        let retention = Duration::from_secs(days.saturating_mul(SECONDS_PER_DAY));
        for path in self.index.segments.iter().map(|segment| self.path(segment)) {
            let io = AuditError::io(&path);
            let modified = if_present(fs::metadata(&path).and_then(|stat| stat.modified()));
            let age = modified.map_err(&io)?.and_then(|modified| modified.elapsed().ok());
            if age.is_some_and(|age| age > retention) {
                if_present(fs::remove_file(&path)).map_err(&io)?;
            }
        }
        Ok(())
    }
}

/// Moves a file, also to another file system. After a crash it is safe to do again.
pub fn move_durably(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            fs::copy(from, to)?;
            File::open(to)?.sync_all()?;
            sync_dir(folder_of(to))?;
            fs::remove_file(from)?;
        }
        renamed => renamed.and_then(|()| sync_dir(folder_of(to)))?,
    }
    sync_dir(folder_of(from))
}

fn parse_index(text: &[u8]) -> Result<Index, Flaw> {
    let index: Index = codec::from_json(text)?;
    if index.version != INDEX_VERSION {
        return Err(Flaw::Version(index.version));
    }
    match index.segments.iter().find(|segment| !is_segment_name(&segment.name)) {
        Some(it) => Err(Flaw::Malformed(format!("{:?} is not a segment's name", it.name))),
        None => Ok(index),
    }
}

/// Names come from the index and are opened and deleted, so they must not lead anywhere else.
fn is_segment_name(name: &str) -> bool {
    let is_stamp = |stem: &str| stem.bytes().all(|it| it.is_ascii_digit() || b"TZ.".contains(&it));
    name.strip_suffix(".jsonl").is_some_and(|stem| stem.contains("Z.") && is_stamp(stem))
}

/// A damaged line must not stop rotation for good: reporting it is the verifier's job.
fn describe(path: &Path) -> io::Result<Checkpoint> {
    let mut checkpoint = Checkpoint { signing_required: true, ..Checkpoint::default() };
    for line in codec::lines(File::open(path)?) {
        if let Ok(line) = Stored::parse(&line?.1) {
            line.link().add_to(&mut checkpoint);
            checkpoint.signing_required &= line.link().sig.is_some();
        }
    }
    Ok(checkpoint)
}
