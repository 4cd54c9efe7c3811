//! A wiki as bytes, so that a start neither replays the log nor parses a page.

use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{File, Page, Revision, Source, Wiki, fields};
use crate::log::{Cursor, Log, PartRef};

/// Files are saved in runs that can be loaded side by side.
const FILES_PER_RUN: usize = 1024;

#[derive(Serialize, Deserialize)]
struct Saved<'a> {
    filter_version: u128,
    cursor: Option<Cursor>,
    values: Vec<(Arc<str>, Bytes)>,
    moved: Vec<(Arc<str>, Arc<str>)>,
    #[serde(borrow)]
    runs: Vec<Run<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Run<'a>(#[serde(serialize_with = "as_bytes")] &'a [u8]);

fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

#[derive(Serialize, Deserialize)]
struct SavedFile {
    path: Arc<str>,
    executable: bool,
    /// `None` repeats the revision of the file before.
    revision: Option<Arc<Revision>>,
    content: PartRef,
    entries: Vec<PartRef>,
    page: Option<Arc<Page>>,
}

impl Wiki {
    /// Serialises a version that came from the log, after what `bytes` already holds.
    pub fn append_to(&self, bytes: Vec<u8>) -> Vec<u8> {
        let files: Vec<_> = self.files().collect();
        let runs: Vec<_> = files.chunks(FILES_PER_RUN).map(save_run).collect();
        let saved = Saved {
            filter_version: fields::filter_version(),
            cursor: self.cursor,
            values: self.values.clone().into_iter().collect(),
            moved: self.moved.clone().into_iter().collect(),
            runs: runs.iter().map(|run| Run(run)).collect(),
        };
        postcard::to_extend(&saved, bytes).expect("a Vec takes any write")
    }

    /// The inverse of [`Self::append_to`]; `None` unless the bytes describe a version of `log`.
    pub fn from_bytes(log: &Log, bytes: &[u8]) -> Option<Self> {
        let saved: Saved = postcard::from_bytes(bytes).ok()?;
        if saved.filter_version != fields::filter_version() || !log.holds(&saved.cursor?) {
            return None;
        }
        let moved = saved.moved.into_iter().collect();
        let mut wiki = Self { cursor: saved.cursor, moved, ..Self::empty(log.clone()) };
        saved.values.into_iter().for_each(|(name, value)| wiki.set_value(&name, Some(value)));
        let load = |run: &Run| wiki.load_run(run.0);
        let runs: Option<Vec<_>> = match &saved.runs[..] {
            [only] => load(only).map(|files| vec![files]),
            runs => runs.par_iter().map(load).collect(),
        };
        runs?.into_iter().flatten().for_each(|file| wiki.insert(file));
        Some(wiki)
    }

    fn load_run(&self, bytes: &[u8]) -> Option<Vec<Arc<File>>> {
        let mut revision = None;
        let load = |saved: SavedFile| {
            revision = saved.revision.or(revision.take());
            let source = match saved.entries.is_empty() {
                true => Source::Stored(saved.content),
                false => Source::Journal(saved.content, Box::new(saved.entries.into())),
            };
            let file =
                File::new(self.layout, saved.path, source, saved.executable, revision.clone()?);
            Some(Arc::new(File { page: saved.page, ..file }))
        };
        postcard::from_bytes::<Vec<SavedFile>>(bytes).ok()?.into_iter().map(load).collect()
    }
}

fn save_run(files: &[&Arc<File>]) -> Vec<u8> {
    let mut last_seq = None;
    let save = |file: &&Arc<File>| {
        let (content, entries) = match &file.source {
            Source::Stored(part) => (*part, Vec::new()),
            Source::Journal(base, entries) => (*base, entries.iter().copied().collect()),
            Source::Drafted(_) => unreachable!("drafts are never saved"),
        };
        let is_repeat = last_seq.replace(file.revision.seq) == Some(file.revision.seq);
        let revision = (!is_repeat).then(|| file.revision.clone());
        let (path, page) = (file.path.clone(), file.page.clone());
        SavedFile { path, executable: file.executable, revision, content, entries, page }
    };
    postcard::to_stdvec(&files.iter().map(save).collect::<Vec<_>>()).expect("a Vec takes any write")
}
