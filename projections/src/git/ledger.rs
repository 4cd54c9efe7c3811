//! Files as the log has them, for when git's version will not do. It holds references, not content.

use std::collections::BTreeMap;

use bytes::Bytes;
use cartographer_engine::log::{Chained, Cursor, Log, LogError, PartRef};
use cartographer_engine::wiki::journal;
use cartographer_schemas::event::Effect;
use cartographer_schemas::ids::{Head, Seq};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One version of a file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Version {
    put: PartRef,
    inserts: Vec<PartRef>,
    pub executable: bool,
}

impl Version {
    /// Whether some of it was erased.
    pub fn is_erased(&self, log: &Log) -> Result<bool, LogError> {
        let mut parts = [&self.put].into_iter().chain(&self.inserts);
        parts.try_fold(false, |is_erased, part| Ok(is_erased || log.part(part)?.is_none()))
    }

    /// An erased part reads as empty.
    pub fn content(&self, log: &Log) -> Result<Bytes, LogError> {
        let read = |part| log.part(part).map(Option::unwrap_or_default);
        let content = read(&self.put)?;
        if self.inserts.is_empty() {
            return Ok(content);
        }
        let entries = self.inserts.iter().rev().map(read).collect::<Result<Vec<_>, _>>()?;
        Ok(journal::insert_all(&content, entries.iter().map(|entry| &entry[..])).into())
    }
}

/// The latest change to a path.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Change {
    /// `None` if the file was removed.
    pub version: Option<Version>,
    pub record: Head,
    pub at: Timestamp,
}

/// Effects, folded by path.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Ledger(pub BTreeMap<String, Change>);

impl Ledger {
    /// `earlier` gives the version of a file that no effect folded so far has touched.
    pub fn apply(
        &mut self,
        record: &Chained,
        effect: &Effect,
        earlier: impl FnOnce(&str) -> Result<Option<Version>, LogError>,
    ) -> Result<(), LogError> {
        let take = |ledger: &mut Self, path: &str| match ledger.0.remove(path) {
            Some(change) => Ok(change.version),
            None => earlier(path),
        };
        match effect {
            Effect::Put { path, part, executable } => {
                let (put, executable) = (record.part_ref(*part)?, *executable);
                self.set(record, path, Some(Version { put, inserts: Vec::new(), executable }));
            }
            Effect::Move { from, to } => {
                if let Some(version) = take(self, from)? {
                    self.set(record, from, None);
                    self.set(record, to, Some(version));
                }
            }
            Effect::Insert { path, part } => {
                if let Some(mut version) = take(self, path)? {
                    version.inserts.push(record.part_ref(*part)?);
                    self.set(record, path, Some(version));
                }
            }
            Effect::Remove { path } => self.set(record, path, None),
            Effect::Untrack { path } => _ = self.0.remove(path),
            Effect::Set { .. } => {}
        }
        Ok(())
    }

    fn set(&mut self, record: &Chained, path: &str, version: Option<Version>) {
        self.0.insert(path.to_owned(), Change { version, record: record.head(), at: record.at() });
    }
}

/// The whole log as a ledger. It is read only when asked, and only once: this is the slow path.
#[derive(Default)]
pub(super) struct Replay {
    ledger: Ledger,
    cursor: Option<Cursor>,
}

impl Replay {
    /// The file as it was just before record `seq`, which must not go back between calls.
    pub fn version(
        &mut self,
        log: &Log,
        path: &str,
        seq: Seq,
    ) -> Result<Option<Version>, LogError> {
        for record in records_between(log, self.cursor, seq) {
            let record = record?;
            if record.has_effects() {
                for effect in &record.summary()?.effects {
                    self.ledger.apply(&record, effect, |_| Ok(None))?;
                }
            }
            self.cursor = Some(record.cursor());
        }
        Ok(self.ledger.0.get(path).and_then(|change| change.version.clone()))
    }
}

/// The records after `after` and before `before`.
pub(super) fn records_between(
    log: &Log,
    after: Option<Cursor>,
    before: Seq,
) -> impl Iterator<Item = Result<Chained, LogError>> {
    let first = after.map_or(1, |cursor| cursor.head.seq + 1);
    log.records_after(after.as_ref()).take(before.saturating_sub(first) as usize)
}
