//! Applies logged effects. Live writes and replay both come through here, so they cannot differ.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use cartographer_schemas::event::{Cause, EXTERNAL, Effect, Event, LOCAL_ADMIN};
use rayon::prelude::*;

use super::{Changes, File, Layout, Page, Revision, Source, Wiki};
use crate::log::{Chained, Damage, Defect, LogError, Record};

/// A wiki part-way through some records. Only the versions left at the end are parsed.
pub struct Fold {
    pub(super) wiki: Wiki,
    unparsed: HashSet<Arc<str>>,
}

impl Revision {
    /// Who made a record with effects, and when.
    pub fn of(record: &Record) -> Result<Self, LogError> {
        let (principal, client) = match record.event()? {
            Some(Event::Completion(done)) => (done.call.by.principal, done.call.by.client),
            Some(Event::Change { cause: Cause::Init }) => (LOCAL_ADMIN.to_owned(), None),
            _ => (EXTERNAL.to_owned(), None),
        };
        Ok(Self { seq: record.seq(), at: record.at(), principal, client })
    }
}

impl Wiki {
    /// Starts applying records to this version.
    pub fn fold(&self) -> Fold {
        Fold { wiki: self.clone(), unparsed: HashSet::new() }
    }

    /// This version after `records`.
    pub fn after(
        &self,
        records: impl Iterator<Item = Result<Chained, LogError>>,
    ) -> Result<Self, LogError> {
        let mut fold = self.fold();
        for record in records {
            fold.apply(&record?, &Changes::default())?;
        }
        fold.finish()
    }

    pub(super) fn set_value(&mut self, name: &str, value: Option<Bytes>) {
        if name == Layout::ADOPTED_VALUE {
            self.layout = if value.is_some() { Layout::Adopted } else { Layout::Standard };
        }
        match value {
            Some(value) => self.values.insert(name.into(), value),
            None => self.values.remove(name),
        };
    }
}

impl Fold {
    /// The file now at `path`, perhaps not parsed yet.
    pub fn file(&self, path: &str) -> Option<&Arc<File>> {
        self.wiki.file(path)
    }

    /// Applies one record. `drafted` is the draft that it came from, or empty in a replay.
    pub fn apply(&mut self, record: &Chained, drafted: &Changes) -> Result<(), LogError> {
        if record.has_effects() {
            let revision = Arc::new(Revision::of(record)?);
            for effect in record.summary()?.effects {
                self.apply_effect(effect, record, &revision, drafted)?;
            }
            self.wiki.cursor = Some(record.cursor());
            self.cache(drafted);
        }
        Ok(())
    }

    fn apply_effect(
        &mut self,
        effect: Effect,
        record: &Record,
        revision: &Arc<Revision>,
        drafted: &Changes,
    ) -> Result<(), LogError> {
        let malformed = || Damage { seq: record.seq(), defect: Defect::Malformed };
        // These paths are joined to a folder on disk, and a log may come from anywhere.
        if effect
            .paths()
            .flat_map(|path| path.split('/'))
            .any(|it| it.is_empty() || it.starts_with('.'))
        {
            return Err(malformed().into());
        }
        let (layout, revision) = (self.wiki.layout, revision.clone());
        match effect {
            Effect::Put { path, part, executable } => {
                let source = Source::Stored(record.part_ref(part)?);
                let mut file = File::new(layout, path.into(), source, executable, revision);
                file.page = drafted.drafted.get(&file.path).and_then(|file| file.page.clone());
                self.insert(file);
            }
            Effect::Move { from, to } => {
                let old = self.wiki.remove(&from).ok_or_else(malformed)?;
                let file = old.moved(layout, &to, revision);
                if old.is_concept() && file.is_concept() && old.id != file.id {
                    self.wiki.moved.insert(old.id.clone(), file.id.clone());
                }
                self.insert(file);
            }
            Effect::Remove { path } | Effect::Untrack { path } => _ = self.wiki.remove(&path),
            Effect::Insert { path, part } => {
                let old = self.wiki.file(&path).ok_or_else(malformed)?;
                let (base, mut entries) = match &old.source {
                    Source::Stored(base) => (*base, Box::default()),
                    Source::Journal(base, entries) => (*base, entries.clone()),
                    Source::Drafted(_) => unreachable!("drafts are never folded"),
                };
                entries.push_front(record.part_ref(part)?);
                let source = Source::Journal(base, entries);
                self.insert(File::new(layout, old.path.clone(), source, old.executable, revision));
            }
            Effect::Set { name, part } => {
                let value = part.map(|part| record.part(part)).transpose()?;
                self.wiki.set_value(&name, value.map(Option::unwrap_or_default));
            }
        }
        Ok(())
    }

    pub(super) fn insert(&mut self, file: File) {
        if file.page.is_none() && file.is_parsed_role() {
            self.unparsed.insert(file.path.clone());
        }
        self.wiki.insert(Arc::new(file));
    }

    /// What was just written is about to be read: by the tree, by search, by its author.
    fn cache(&self, changes: &Changes) {
        for (path, drafted) in &changes.drafted {
            if let (Some(file), Source::Drafted(content)) = (self.wiki.file(path), &drafted.source)
            {
                self.wiki.shared.contents.insert(file.stamp(), content.clone());
            }
        }
    }

    /// Parses what is still unparsed, and gives the new version.
    pub fn finish(mut self) -> Result<Wiki, LogError> {
        let files = self.unparsed.iter().filter_map(|path| self.wiki.file(path));
        let files: Vec<_> = files.filter(|file| file.page.is_none()).collect();
        if files.is_empty() {
            return Ok(self.wiki);
        }
        let parse = |file: &Arc<File>| {
            let page = Page::parse(&self.wiki.content_uncached(file)?);
            Ok(Arc::new(File { page: Some(Arc::new(page)), ..File::clone(file) }))
        };
        let parsed = files.into_par_iter().map(parse).collect::<Result<Vec<_>, LogError>>()?;
        parsed.into_iter().for_each(|file| self.wiki.insert(file));
        Ok(self.wiki)
    }
}
