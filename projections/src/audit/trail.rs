//! One chain of lines: the archive's segments, then the live file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use cartographer_schemas::audit::Phase;
use cartographer_schemas::ids::CallId;
use foldhash::HashSet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::AuditError;
use super::archive::{Archive, move_durably};
use super::codec::{self, Stored};
use super::live::{self, LiveFile};

/// The end of a trail at some moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// How many segments had been rotated.
    segment: usize,
    /// Where the live file's last line ended.
    offset: u64,
    /// The last hash.
    hash: String,
    /// When the live file had last changed.
    pub modified: SystemTime,
}

/// A trail that nobody else can change until it is dropped.
pub struct Trail {
    pub live: LiveFile,
    pub archive: Archive,
}

impl Trail {
    /// Waits for the lock. A rotation that has got as far as the index is finished first.
    pub fn lock(path: &Path, archive_dir: &Path) -> Result<Self, AuditError> {
        loop {
            let trail = Self { live: LiveFile::lock(path)?, archive: Archive::read(archive_dir)? };
            let Some(segment) = trail.archive.entry_of(&trail.live) else { return Ok(trail) };
            move_durably(path, &trail.archive.path(segment)).map_err(AuditError::io(path))?;
        }
    }

    /// What the next line chains to.
    pub fn last_hash(&self) -> &str {
        self.live.last_hash.as_deref().unwrap_or(self.archive.last_hash())
    }

    /// The present end.
    pub fn end(&self) -> Result<Mark, AuditError> {
        Ok(Mark {
            segment: self.archive.index.segments.len(),
            offset: self.live.end,
            hash: self.last_hash().to_owned(),
            modified: self.live.modified()?,
        })
    }

    /// Where in the live file the lines after `mark` start, if that is where they start.
    pub fn live_offset(&self, mark: &Mark) -> Result<Option<u64>, AuditError> {
        if mark.hash == self.archive.last_hash() {
            return Ok(Some(0));
        }
        let is_live = mark.segment == self.archive.index.segments.len();
        Ok((is_live && self.live.has_line(mark.offset, &mark.hash)?).then_some(mark.offset))
    }

    /// Whether the trail still passes through `mark`. A deleted segment is taken on trust.
    pub fn holds(&self, mark: &Mark) -> Result<bool, AuditError> {
        let Some(segment) = self.archive.index.segments.get(mark.segment) else {
            return Ok(self.live_offset(mark)?.is_some());
        };
        match self.archive.open(segment)? {
            _ if mark.offset == 0 => Ok(segment.prev_hash == mark.hash),
            Some(file) => live::has_line(&file, mark.offset, &mark.hash)
                .map_err(AuditError::io(&self.archive.path(segment))),
            None => Ok(true),
        }
    }

    /// The halves of calls that have a line after `mark`, or anywhere.
    pub fn halves_after(&self, mark: Option<&Mark>) -> Result<Halves, AuditError> {
        let (first, mut offset) = mark.map_or((0, 0), |mark| (mark.segment, mark.offset));
        let mut halves = Halves::default();
        for segment in self.archive.index.segments.iter().skip(first) {
            if let Some(file) = self.archive.open(segment)? {
                let path = self.archive.path(segment);
                halves.read(file, offset, u64::MAX).map_err(AuditError::io(&path))?;
            } else {
                halves.expired_until = halves.expired_until.max(segment.end.parse().ok());
            }
            offset = 0;
        }
        File::open(self.live.path())
            .and_then(|file| halves.read(file, offset, self.live.end))
            .map_err(AuditError::io(self.live.path()))?;
        Ok(halves)
    }
}

/// What a stretch of a trail says of calls.
#[derive(Default)]
pub struct Halves {
    /// Those with a line. Line ids would not do: a log restored from a backup completes again,
    /// as interrupted, the calls that were running when the backup was made.
    pub written: HashSet<(CallId, Phase)>,
    /// How far the deleted segments reached.
    pub expired_until: Option<Timestamp>,
}

impl Halves {
    fn read(&mut self, mut file: File, start: u64, end: u64) -> io::Result<()> {
        file.seek(SeekFrom::Start(start))?;
        for line in codec::lines(file.take(end.saturating_sub(start))) {
            if let Ok(Stored::Current(line)) = Stored::parse(&line?.1)
                && let Ok(call) = line.request_id.parse()
            {
                self.written.insert((call, line.phase));
            }
        }
        Ok(())
    }
}
