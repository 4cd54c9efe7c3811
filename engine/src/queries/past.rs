//! What each record did to each file, and from that any version that a file ever had.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use bytes::Bytes;
use cartographer_schemas::Failure;
use cartographer_schemas::event::{Cause, Effect, Event};
use cartographer_schemas::ids::Seq;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::diff;
use crate::log::{Kind, Log, LogError, PartRef, Position, Record};
use crate::wiki::Source;

/// An operation's record: which it is, and where it lies.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mark {
    /// Its sequence number.
    pub seq: Seq,
    /// Its time.
    #[serde(with = "jiff::fmt::serde::timestamp::microsecond::required")]
    pub at: Timestamp,
    /// Where its frame starts.
    pub position: Position,
}

impl Mark {
    /// The mark of a record.
    pub fn of(record: &Record) -> Self {
        Self { seq: record.seq(), at: record.at(), position: record.position() }
    }
}

/// All that one record did to one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    /// Where the file lay before, if it existed; `None` if another file has just left its path.
    pub from: Option<String>,
    /// Where it lies afterwards; `None` once it is gone.
    pub to: Option<String>,
    /// Its new content, and whether that is executable.
    pub put: Option<(PartRef, bool)>,
    /// The `log.md` entries that it gained, oldest first.
    pub entries: Vec<PartRef>,
    /// Whether it is gone from the log only, and not from the disk.
    pub is_untracked: bool,
}

impl Change {
    /// What a record's effects come to, file by file.
    pub fn list(record: &Record, effects: &[Effect]) -> Result<Vec<Self>, LogError> {
        // By the path that each file has reached. One that moved away leaves a blank behind.
        let mut files: BTreeMap<&str, Self> = BTreeMap::new();
        let mut replaced = Vec::new();
        let untouched = |path: &str| Self { from: Some(path.to_owned()), ..Self::default() };
        for effect in effects {
            let Some(path) = effect.paths().next() else { continue };
            let file = files.entry(path).or_insert_with(|| untouched(path));
            match effect {
                Effect::Put { part, executable, .. } => {
                    let put = Some((record.part_ref(*part)?, *executable));
                    let (from, to) = (file.from.take(), Some(path.to_owned()));
                    *file = Self { from, to, put, ..Self::default() };
                }
                Effect::Insert { part, .. } => {
                    file.to = Some(path.to_owned());
                    file.entries.push(record.part_ref(*part)?);
                }
                Effect::Move { to, .. } => {
                    let moved = Self { to: Some(to.clone()), ..std::mem::take(file) };
                    replaced.extend(files.insert(to, moved).map(|it| Self { to: None, ..it }));
                }
                _ => {
                    let is_untracked = matches!(effect, Effect::Untrack { .. });
                    *file = Self { from: file.from.take(), is_untracked, ..Self::default() };
                }
            }
        }
        let all = replaced.into_iter().chain(files.into_values());
        Ok(all.filter(|it| it.from.is_some() || it.to.is_some()).collect())
    }

    /// The old and the new path, if the file moved.
    pub fn moved(&self) -> Option<(&str, &str)> {
        self.from.as_deref().zip(self.to.as_deref()).filter(|(from, to)| from != to)
    }

    /// Whether the file only gained `log.md` entries.
    pub fn is_insertion(&self) -> bool {
        !self.entries.is_empty() && self.put.is_none() && self.moved().is_none()
    }

    /// The file's latest path.
    pub fn path(&self) -> &str {
        self.to.as_deref().or(self.from.as_deref()).unwrap_or_default()
    }
}

/// What one record did at one path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// The record.
    pub mark: Mark,
    /// How it came about, if no tool made it. This spares reading the huge records of an adoption.
    pub cause: Option<Cause>,
    /// The change to the file that is at the path afterwards.
    pub present: Option<Change>,
    /// The change that took a file away from the path.
    pub departed: Option<Change>,
}

impl Step {
    /// A record's steps, by path.
    pub fn list<'a>(
        record: &Record,
        changes: &'a [Change],
    ) -> Result<BTreeMap<&'a str, Self>, LogError> {
        let blank = Self {
            mark: Mark::of(record),
            cause: cause_of(record)?,
            present: None,
            departed: None,
        };
        let mut steps = BTreeMap::new();
        for change in changes {
            if let Some(to) = change.to.as_deref() {
                steps.entry(to).or_insert_with(|| blank.clone()).present = Some(change.clone());
            }
            if let Some(from) = change.from.as_deref().filter(|_| change.from != change.to) {
                steps.entry(from).or_insert_with(|| blank.clone()).departed = Some(change.clone());
            }
        }
        Ok(steps)
    }
}

/// How a record came about, if it is a change that no tool made.
pub fn cause_of(record: &Record) -> Result<Option<Cause>, LogError> {
    let event = (record.kind() == Kind::Change).then(|| record.event()).transpose()?;
    Ok(if let Some(Some(Event::Change { cause })) = event { Some(cause) } else { None })
}

/// A file as one record left it.
#[derive(Clone, Debug)]
pub struct Version {
    /// That record.
    pub mark: Mark,
    /// Where the bytes are.
    pub source: Source,
    /// Whether its mode is 0755.
    pub executable: bool,
}

/// A file's bytes, or `None` if any of them were erased.
pub fn unerased(source: &Source, log: &Log) -> Result<Option<Bytes>, LogError> {
    if let Source::Stored(part) = source {
        return log.part(part);
    }
    if let Source::Journal(base, entries) = source {
        for part in entries.iter().chain([base]) {
            if log.part(part)?.is_none() {
                return Ok(None);
            }
        }
    }
    source.read(log).map(Some)
}

/// Steps at one path, oldest first.
pub type Steps<'a> = Box<dyn DoubleEndedIterator<Item = Result<Step, Failure>> + 'a>;

/// A log whose steps can be looked up by path.
pub trait Past {
    /// The log.
    fn log(&self) -> &Log;

    /// The steps that these records made at `path`.
    fn steps(&self, path: &str, records: RangeInclusive<Seq>) -> Steps<'_>;

    /// The last step at `path` up to record `seq`.
    fn last_step(&self, path: &str, seq: Seq) -> Result<Option<Step>, Failure> {
        self.steps(path, 0..=seq).next_back().transpose()
    }

    /// Whether a file lay at `path` just before record `seq`.
    fn existed_before(&self, path: &str, seq: Seq) -> Result<bool, Failure> {
        Ok(self.last_step(path, seq - 1)?.is_some_and(|step| step.present.is_some()))
    }

    /// The file that lay at `path` after record `seq`.
    fn version(&self, path: &str, seq: Seq) -> Result<Option<Version>, Failure> {
        let mut steps = self.steps(path, 0..=seq);
        let (mut latest, mut entries) = (None, imbl::Vector::new());
        while let Some(Step { mark, present: Some(change), .. }) = steps.next_back().transpose()? {
            let latest = *latest.get_or_insert(mark);
            entries.extend(change.entries.iter().rev().copied());
            if let Some((base, executable)) = change.put {
                let source = match entries.is_empty() {
                    true => Source::Stored(base),
                    false => Source::Journal(base, entries.into()),
                };
                return Ok(Some(Version { mark: latest, source, executable }));
            }
            if let Some((from, _)) = change.moved() {
                steps = self.steps(from, 0..=mark.seq - 1);
            }
        }
        Ok(None)
    }

    /// The file before and after a change of record `seq`.
    fn versions(&self, seq: Seq, change: &Change) -> Result<[Option<Version>; 2], Failure> {
        let at =
            |path: &Option<String>, seq| path.as_ref().map_or(Ok(None), |it| self.version(it, seq));
        Ok([at(&change.from, seq - 1)?, at(&change.to, seq)?])
    }

    /// The diff of a change of record `seq`. That of a `log.md` shows its new entries alone.
    fn diff(&self, seq: Seq, change: &Change) -> Result<String, Failure> {
        let contents = if change.is_insertion() {
            let entries = change.entries.iter().rev().map(|it| self.log().part(it));
            let entries = entries.collect::<Result<Option<Vec<_>>, _>>()?;
            [Some(Some(Bytes::new())), Some(entries.map(|it| it.concat().into()))]
        } else {
            let read =
                |it: Option<Version>| it.map(|it| unerased(&it.source, self.log())).transpose();
            let [old, new] = self.versions(seq, change)?;
            [read(old)?, read(new)?]
        };
        let is_erased = contents.contains(&Some(None));
        let [old, new] = [0, 1].map(|side| {
            let content = contents[side].as_ref()?.as_deref().filter(|_| !is_erased);
            [&change.from, &change.to][side].as_deref().zip(Some(content.unwrap_or_default()))
        });
        Ok(diff::unified(old, new) + if is_erased { "[erased]\n" } else { "" })
    }
}

/// The steps of a log, gathered in memory by a reader that cannot open the index.
pub struct ScannedPast {
    log: Log,
    steps: HashMap<String, Vec<Step>>,
}

impl ScannedPast {
    /// Reads the records of `log` up to `last`.
    pub fn read(log: &Log, last: Seq) -> Result<Self, LogError> {
        let mut past = Self { log: log.clone(), steps: HashMap::new() };
        past.extend(log, 1..=last).map(|()| past)
    }

    /// Takes in the next records, from a later look at the same log.
    pub fn extend(&mut self, log: &Log, seqs: RangeInclusive<Seq>) -> Result<(), LogError> {
        self.log = log.clone();
        log.records_in(seqs)?.try_for_each(|record| self.add(&record?))
    }

    fn add(&mut self, record: &Record) -> Result<(), LogError> {
        if record.has_effects() {
            let changes = Change::list(record, &record.summary()?.effects)?;
            for (path, step) in Step::list(record, &changes)? {
                self.steps.entry(path.to_owned()).or_default().push(step);
            }
        }
        Ok(())
    }
}

impl Past for ScannedPast {
    fn log(&self) -> &Log {
        &self.log
    }

    fn steps(&self, path: &str, records: RangeInclusive<Seq>) -> Steps<'_> {
        let steps = self.steps.get(path).map_or(&[][..], Vec::as_slice);
        let steps = &steps[steps.partition_point(|it| it.mark.seq < *records.start())..];
        let steps = &steps[..steps.partition_point(|it| it.mark.seq <= *records.end())];
        Box::new(steps.iter().cloned().map(Ok))
    }
}
