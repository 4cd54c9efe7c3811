//! Appends the log's calls to a trail, in batches.
//!
//! A batch takes the lock, reads the tail, appends, syncs, and only then saves its place.
//!
//! | Found                         | A configured file          | The default file         |
//! |-------------------------------|----------------------------|--------------------------|
//! | Bytes after the place         | ours are searched for      | are cut and written anew |
//! | No place, or one that is gone | every line is searched     | is rebuilt               |
//! | An end that is not a line     | is refused                 | is rebuilt               |

use std::fs;
use std::path::{Path, PathBuf};

use cartographer_engine::log::{Cursor, Log};
use ed25519_dalek::SigningKey;
use jiff::Timestamp;

use super::archive::Archive;
use super::line::Half;
use super::live::BATCH_BYTES;
use super::place::{self, Place};
use super::trail::Trail;
use super::{AuditError, AuditSettings, codec, if_present};
use crate::{Projection, ProjectionError};

/// Writes one KB's lines. Other KBs, in any process, may write to the same configured file.
pub struct AuditProjection {
    settings: AuditSettings,
    archive_dir: PathBuf,
    kb_name: String,
    key: SigningKey,
    place_path: PathBuf,
    place: Option<Place>,
    /// Whether a crash or a failed write may have left lines of ours after the place.
    is_unsure: bool,
}

impl AuditProjection {
    /// Finds its place in the file. After a clean stop that takes only the file's tail.
    pub fn open(
        settings: AuditSettings,
        kb_name: &str,
        key: SigningKey,
        cache_dir: &Path,
        log: &Log,
    ) -> Result<Self, ProjectionError> {
        let archive_dir = match &settings.archive_dir {
            Some(dir) if settings.is_default => dir.join(kb_name),
            Some(dir) => dir.clone(),
            None => Archive::beside(&settings.path),
        };
        fs::create_dir_all(cache_dir)?;
        let place_path = cache_dir.join(place_name(&settings));
        let place = Place::load(&place_path, log);
        let kb_name = kb_name.to_owned();
        let mut projection =
            Self { settings, archive_dir, kb_name, key, place_path, place, is_unsure: true };
        projection.resume(log)?;
        Ok(projection)
    }

    fn lock(&self) -> Result<Trail, AuditError> {
        Trail::lock(&self.settings.path, &self.archive_dir)
    }

    /// Locks the trail, and moves the place to its end.
    fn resume(&mut self, log: &Log) -> Result<Trail, ProjectionError> {
        let (trail, cursor) =
            if self.settings.is_default { self.resume_own()? } else { self.resume_shared(log)? };
        self.settle(&trail, cursor)?;
        Ok(trail)
    }

    fn resume_shared(&self, log: &Log) -> Result<(Trail, Option<Cursor>), ProjectionError> {
        let trail = self.lock()?;
        let known = match &self.place {
            Some(place) if trail.holds(&place.mark)? => Some(place),
            _ => None,
        };
        let cursor = match known {
            Some(place) if !self.is_unsure => place.cursor,
            _ => place::search(&trail, log, known)?,
        };
        Ok((trail, cursor))
    }

    fn resume_own(&self) -> Result<(Trail, Option<Cursor>), AuditError> {
        match self.rewind() {
            Ok(Some(trail)) => return Ok((trail, self.cursor())),
            Err(error @ AuditError::Io { .. }) => return Err(error),
            Ok(None) | Err(_) => {}
        }
        let path = &self.settings.path;
        Archive::clear(&self.archive_dir).map_err(AuditError::io(&self.archive_dir))?;
        if_present(fs::remove_file(path)).map_err(AuditError::io(path))?;
        Ok((self.lock()?, None))
    }

    /// The default trail as it was at the place, unless someone else has changed it.
    fn rewind(&self) -> Result<Option<Trail>, AuditError> {
        let Some(Place { mark, .. }) = &self.place else { return Ok(None) };
        let trail = self.lock()?;
        let Some(offset) = trail.live_offset(mark)? else { return Ok(None) };
        if trail.live.size() > offset {
            trail.live.cut(offset)?;
            return self.lock().map(Some);
        }
        Ok((offset == 0 || trail.live.modified()? == mark.modified).then_some(trail))
    }

    /// Notes that the trail holds the lines of the records up to `cursor`, and of no later one.
    fn settle(&mut self, trail: &Trail, cursor: Option<Cursor>) -> Result<(), AuditError> {
        let place = Place { cursor, mark: trail.end()? };
        self.is_unsure = false;
        if self.place.as_ref() == Some(&place) {
            return Ok(());
        }
        self.place.insert(place).save(&self.place_path).map_err(AuditError::io(&self.place_path))
    }

    /// Appends one batch, or rotates if the file is too full for the next line.
    fn step(&mut self, log: &Log) -> Result<(), ProjectionError> {
        let mut trail = self.resume(log)?;
        let (mut lines, mut hash) = (Vec::new(), trail.last_hash().to_owned());
        let mut cursor = self.cursor();
        for record in log.records_after(cursor.as_ref()) {
            let record = record?;
            if let Some(half) = Half::of(&record)? {
                let is_full = self.is_full(trail.live.end + lines.len() as u64);
                if lines.is_empty() && is_full && trail.live.last_hash.is_some() {
                    return Ok(self.rotate(trail, record.at())?);
                } else if lines.len() >= BATCH_BYTES || (is_full && !lines.is_empty()) {
                    break;
                }
                let mut line = half.into_line(&record, &self.kb_name, hash)?;
                codec::seal(&mut line, &self.key);
                lines.extend_from_slice(&codec::to_json(&line));
                lines.push(b'\n');
                hash = line.hash;
            }
            cursor = Some(record.cursor());
        }
        if !lines.is_empty() {
            self.is_unsure = true;
            trail.live.append(&lines, hash)?;
        }
        Ok(self.settle(&trail, cursor)?)
    }

    fn is_full(&self, bytes: u64) -> bool {
        (1..=bytes).contains(&self.settings.max_segment_bytes)
    }

    /// Whoever takes the lock next moves the listed file, so a crash needs no path of its own.
    fn rotate(&self, mut trail: Trail, now: Timestamp) -> Result<(), AuditError> {
        trail.archive.list(&mut trail.live, now, &self.key)?;
        drop(trail);
        self.lock()?.archive.expire(self.settings.retention_days)
    }
}

/// Each file has its own place: a server and a command may take turns with different settings.
fn place_name(settings: &AuditSettings) -> String {
    if settings.is_default {
        return "audit.cursor".to_owned();
    }
    let digest = blake3::hash(settings.path.as_os_str().as_encoded_bytes());
    format!("audit-{}.cursor", &digest.to_hex()[..16])
}

impl Projection for AuditProjection {
    fn catch_up(&mut self, log: &Log) -> Result<(), ProjectionError> {
        let synced = log.synced();
        while self.cursor().map_or(0, |cursor| cursor.head.seq) < synced {
            self.step(log)?;
        }
        Ok(())
    }

    fn cursor(&self) -> Option<Cursor> {
        self.place.as_ref().and_then(|place| place.cursor)
    }

    /// Each batch has saved its place already.
    fn close(&mut self) -> Result<(), ProjectionError> {
        Ok(())
    }
}
