//! What must be true of a KB, given what its callers were told and what a person did.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use cartographer_engine::log::Log;
use cartographer_schemas::event::{Cause, Effect, Event};

/// A page's bytes, or its absence.
pub type Content = Option<Vec<u8>>;

/// What a caller knows of its write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Told {
    Done,
    NotDone,
    /// `operationPerformed` was null, or the process died before it answered.
    Nothing,
}

struct Write {
    pages: Vec<(String, Content)>,
    told: Told,
}

#[derive(Default)]
pub struct Model {
    /// By the reason that each was sent with.
    writes: BTreeMap<String, Write>,
    /// What each path may hold. More than one thing only where an outcome is unknown.
    possible: BTreeMap<String, BTreeSet<Content>>,
    /// What a path held before a hand edit that the log may not have seen.
    shadowed: BTreeMap<String, BTreeSet<Content>>,
    hand_edits: Vec<(String, Content)>,
    /// Hand edits that nobody but Cartographer has overwritten, so their bytes must be somewhere.
    must_survive: BTreeMap<String, Vec<u8>>,
    overwritten: Vec<Vec<u8>>,
    /// Edits that raced a write on a failing disk. If the write could not durably displace one, it
    /// may come back on top of later writes, which are then in the history only.
    pub may_return: Vec<Vec<u8>>,
}

impl Model {
    pub fn wrote(&mut self, reason: String, pages: Vec<(String, Content)>, told: Told) {
        trace!(
            "write {reason}, {told:?}: {:?}",
            Vec::from_iter(pages.iter().map(|(path, it)| (path, show(it))))
        );
        for (path, content) in pages.iter().filter(|_| told != Told::NotDone) {
            let possible = self.possible.entry(path.clone()).or_insert([None].into());
            if told == Told::Done {
                possible.clear();
                self.shadowed.remove(path);
                self.overwritten.extend(self.must_survive.remove(path));
            }
            possible.insert(content.clone());
        }
        self.writes.insert(reason, Write { pages, told });
    }

    /// An edit that `raced` a write may come before or after it. A deletion may be taken for a
    /// crash's doing and be undone, unless it is seen first.
    pub fn edited(&mut self, path: &str, content: Content, raced: bool) {
        trace!("hand edit of {path}, raced: {raced}: {:?}", show(&content));
        let possible = self.possible.entry(path.to_owned()).or_insert([None].into());
        let shadowed = self.shadowed.entry(path.to_owned()).or_default();
        match content {
            None => possible.append(shadowed),
            Some(_) if !raced => shadowed.append(possible),
            Some(_) => {}
        }
        possible.insert(content.clone());
        self.must_survive.remove(path);
        self.must_survive.extend(content.clone().map(|content| (path.to_owned(), content)));
        self.hand_edits.push((path.to_owned(), content));
    }

    /// Checks a KB that has started with no faults, and forgets the outcomes that did not happen.
    pub fn check(&mut self, root: &Path, log: &Log) {
        let logged = self.check_log(log);
        for (path, possible) in &mut self.possible {
            let found = fs::read(root.join(path)).ok();
            assert!(
                possible.contains(&found)
                    || found.as_ref().is_some_and(|it| self.may_return.contains(it)),
                "{path} holds {:?}, not one of {:?}",
                show(&found),
                Vec::from_iter(possible.iter().map(show))
            );
            *possible = [found].into();
        }
        self.may_return.clear();
        self.shadowed.clear();
        let mut kept = logged;
        collect_files(&root.join(".cartographer/set-aside"), &mut kept);
        for edit in self.overwritten.iter().chain(self.must_survive.values()) {
            assert!(kept.contains(edit), "the hand edit {:?} is lost", show(&Some(edit.clone())));
        }
    }

    /// Returns the contents that the log has from outside.
    fn check_log(&mut self, log: &Log) -> BTreeSet<Vec<u8>> {
        let (mut found, mut observed) = (BTreeSet::new(), BTreeSet::new());
        for record in log.records_after(None).map(Result::unwrap) {
            let change = |effect| match effect {
                Effect::Put { path, part, .. } => {
                    Some((path, record.part(part).unwrap().map(Vec::from)))
                }
                Effect::Remove { path } => Some((path, None)),
                _ => None,
            };
            let changes =
                || Vec::from_iter(record.summary().unwrap().effects.into_iter().filter_map(change));
            if let Some(reason) = record.reason().unwrap() {
                let (logged, sent) = (BTreeSet::from_iter(changes()), &self.writes[&reason].pages);
                assert!(
                    logged == sent.iter().cloned().collect(),
                    "write {reason} is not whole in the log"
                );
                assert!(found.insert(reason), "a write ran twice");
            } else if record.has_effects()
                && matches!(record.event(), Ok(Some(Event::Change { cause })) if cause != Cause::Init)
            {
                for (path, content) in changes() {
                    let is_real = self.hand_edits.contains(&(path.clone(), content.clone()));
                    assert!(
                        is_real,
                        "record {} invents a hand edit of {path}: {:?}",
                        record.seq(),
                        show(&content)
                    );
                    observed.extend(content);
                }
            }
        }
        for (reason, write) in &mut self.writes {
            let truth = if found.contains(reason) { Told::Done } else { Told::NotDone };
            assert!(
                write.told == Told::Nothing || write.told == truth,
                "write {reason}: told {:?}, but it is {truth:?}",
                write.told
            );
            write.told = truth;
        }
        observed
    }
}

fn collect_files(folder: &Path, contents: &mut BTreeSet<Vec<u8>>) {
    for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            collect_files(&path, contents)
        } else {
            _ = contents.insert(fs::read(path).unwrap())
        }
    }
}

fn show(content: &Content) -> Option<String> {
    content
        .as_ref()
        .map(|bytes| format!("{:.24} ({} bytes)", String::from_utf8_lossy(bytes), bytes.len()))
}
