//! How far the log has been written to a trail. The saved place is a hint: the lines are the truth.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use cartographer_engine::log::{Cursor, Log};
use serde::{Deserialize, Serialize};

use super::line::{Half, has_line};
use super::trail::{Mark, Trail};
use crate::ProjectionError;

/// The lines of the records up to `cursor` lie before `mark`, and those of later records after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub cursor: Option<Cursor>,
    pub mark: Mark,
}

impl Place {
    /// The saved place, unless it is missing, damaged or of another log.
    pub fn load(path: &Path, log: &Log) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let (checksum, rest) = bytes.split_first_chunk::<{ blake3::OUT_LEN }>()?;
        let (place, unused) = postcard::take_from_bytes::<Self>(rest).ok()?;
        let is_intact = blake3::hash(&rest[..rest.len() - unused.len()]) == *checksum;
        (is_intact && place.cursor.is_none_or(|cursor| log.holds(&cursor))).then_some(place)
    }

    /// Overwrites in place and does not sync: a stale or torn place only costs a search.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let body = postcard::to_stdvec(self).map_err(io::Error::other)?;
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        file.write_all_at(&[blake3::hash(&body).as_bytes(), &body[..]].concat(), 0)
    }
}

/// The last record that needs no further line, searching from `known` or else from the start.
pub fn search(
    trail: &Trail,
    log: &Log,
    known: Option<&Place>,
) -> Result<Option<Cursor>, ProjectionError> {
    let mut cursor = known.and_then(|place| place.cursor);
    let mut records = log
        .records_after(cursor.as_ref())
        .filter(|record| record.as_ref().map_or(true, |record| has_line(record)))
        .peekable();
    if records.peek().is_none() {
        return Ok(cursor);
    }
    let halves = trail.halves_after(known.map(|place| &place.mark))?;
    // With no place to go by, calls as old as the deleted segments are taken to have been in them.
    let mut expired_until = halves.expired_until.filter(|_| known.is_none());
    if halves.written.is_empty() && expired_until.is_none() {
        return Ok(cursor);
    }
    let mut expired = None;
    for record in records {
        let record = record?;
        expired_until = expired_until.filter(|&until| record.at() <= until);
        if Half::of(&record)?.is_some_and(|it| halves.written.contains(&(it.call.id, it.phase))) {
            cursor = Some(record.cursor());
        } else if expired_until.is_some() {
            expired = Some(record.cursor());
        }
    }
    Ok(cursor.or(expired))
}
