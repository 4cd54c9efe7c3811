//! Copies a foreign tree into a wiki. Places are settled for the whole tree first, so that each
//! file can then be converted alone, and a large tree can be written in parts.

mod names;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use cartographer_schemas::limits::PAGE_BYTES_MAX;
use cartographer_schemas::tools::maps::MapCreate;
use cartographer_schemas::{Code, Failure, Object};
use foldhash::HashSet;
use jiff::Timestamp;

pub use names::{Mapping, Place};

use super::relink::{Moves, Relinker};
use super::store::{index_page, new_page, title_line};
use super::{maps, store};
use crate::text::{self, Document};
use crate::wiki::links::address::last_segment;
use crate::wiki::{Draft, File, Layout, Page, Problem, Shape, Wiki, ids, journal, markdown_stem};

/// Where every file of a source tree goes, and how its links change.
pub struct Plan {
    /// By path in the source.
    pub places: BTreeMap<String, Place>,
    source: Wiki,
    /// The places as paths from the KB root. No page is made up for one, even if its file is skipped.
    claimed: HashSet<String>,
    relinker: Relinker,
}

/// A file as the KB is to hold it.
pub struct Converted {
    /// Its path from the KB root.
    pub path: String,
    /// Why a page got no keys.
    pub warning: Option<String>,
    content: Bytes,
    page: Option<Arc<Page>>,
}

impl Mapping {
    /// Refuses a name that no map can have.
    pub fn check(&self) -> Result<(), Failure> {
        let mut names = self.maps.iter().map(|(_, map)| map).chain(&self.default_map);
        names.try_for_each(|name| match name.contains('/') {
            true => {
                Err(Failure::invalid(format!("{name:?} cannot name a map"), "Use one segment."))
            }
            false => ids::check_portable(name),
        })
    }
}

impl Plan {
    /// Plans for a tree's `files`: their paths in order, each page with what parsing it found.
    pub fn new(
        wiki: &Wiki,
        mapping: &Mapping,
        files: &[(&str, Option<Arc<Page>>)],
    ) -> Result<Self, Failure> {
        let paths: Vec<_> = files.iter().map(|(path, _)| *path).collect();
        let places = names::places(wiki, mapping, &paths);
        // Links are resolved in two outlines, which have every file but none of the content.
        let mut source = Draft::new(Wiki::empty(wiki.log().clone()), Timestamp::UNIX_EPOCH);
        source.set(Layout::ADOPTED_VALUE, Some(Bytes::new()));
        let mut destination = Draft::new(wiki.clone(), Timestamp::UNIX_EPOCH);
        let mut copies = Moves::default();
        for (path, page) in files {
            let new_path = wiki.layout().path(&places[*path].path);
            source.put_with(path, Bytes::new(), None, page.clone())?;
            destination.put_with(&new_path, Bytes::new(), None, page.clone())?;
            copies.insert((*path).to_owned(), new_path);
        }
        // The pages that the import makes can be linked to by name like any other.
        for path in copies.values() {
            for (path, content) in scaffolding(&destination, path)? {
                destination.put(&path, content)?;
            }
        }
        let (source, claimed) = (Wiki::clone(&source), copies.values().cloned().collect());
        let relinker = Relinker::between(source.clone(), Wiki::clone(&destination), copies);
        Ok(Self { places, source, claimed, relinker })
    }

    /// What the source's file at `path` becomes, or why it cannot be taken.
    pub fn convert(&self, path: &str, content: Bytes) -> Result<Converted, Failure> {
        let old = self.source.file(path).expect("every file is planned");
        let new = self.relinker.now(old).expect("every file is planned");
        text::reject_new_credentials("", &String::from_utf8_lossy(&content))?;
        let path = new.path().to_owned();
        if !new.role().has_id() {
            return Ok(Converted { path, content, page: None, warning: None });
        }
        if content.len() > PAGE_BYTES_MAX {
            return Err(Failure::too_large("the page", content.len(), PAGE_BYTES_MAX));
        }
        let text = crate::wiki::utf8(old.path(), &content)?;
        let (text, page) = match self.relinker.rewrite(old, new, text)? {
            Some(relinked) => (relinked.text, relinked.page),
            None => (text.to_owned(), Page::parse(&content)),
        };
        let (text, warning) = match with_missing_keys(old, &page, &text) {
            Ok(text) => (text, None),
            Err(cause) => (text, Some(format!("no keys were added to its frontmatter: {cause}"))),
        };
        let page = Some(Page::parse(text.as_bytes()).into());
        Ok(Converted { path, content: text.into(), page, warning })
    }

    /// Adds a file to a draft, with the map and owner that it needs. False if it was there already.
    /// A refusal may leave the draft half changed.
    pub fn store(
        &self,
        draft: &mut Draft,
        file: &Converted,
        executable: bool,
    ) -> Result<bool, Failure> {
        let path = &file.path;
        if let Some(existing) = draft.file(path) {
            let is_same = draft.content_uncached(existing)? == file.content;
            return if is_same { Ok(false) } else { Err(occupied(path)) };
        }
        check_room(draft, file)?;
        draft.put_with(path, file.content.clone(), Some(executable), file.page.clone())?;
        for (path, content) in scaffolding(draft, path)? {
            if !self.claimed.contains(&path) {
                draft.put(&path, content)?;
            }
        }
        Ok(true)
    }
}

/// The page with the keys that it lacks, or why they cannot be added safely.
fn with_missing_keys(old: &File, page: &Page, text: &str) -> Result<String, String> {
    if let Some(Problem::BadFrontmatter(error)) = &page.problem {
        return Err(error.to_string());
    } else if text.contains('\r') && !text.contains('\n') {
        return Err("its lines end in CR alone; save it with LF or CRLF".to_owned());
    }
    let title = page.title.as_deref().unwrap_or_else(|| last_segment(old.id()));
    let keys = [("title", title), ("type", "Note"), ("status", "imported")].into_iter();
    let keys = keys.filter(|(key, _)| page.fields.under(key).all(|it| it.shape == Shape::Null));
    let keys: Object = keys.map(|(key, value)| (key.to_owned(), value.into())).collect();
    Document::parse(text).merge_frontmatter(&keys, &[]).map_err(|failure| failure.message)
}

fn occupied(path: &str) -> Failure {
    let message = format!("{path} exists with other content");
    Failure::new(Code::AlreadyExists, message, "Move that page, or import into another map.")
}

fn check_room(wiki: &Wiki, file: &Converted) -> Result<(), Failure> {
    let layout = wiki.layout();
    let (relative, (_, id)) =
        (layout.relative(&file.path).unwrap_or_default(), layout.classify(&file.path));
    if let Some(page) = &file.page {
        wiki.page(&id).map_or(Ok(()), |other| Err(occupied(other.path())))?;
        wiki.check_palette(&id, page.kind.as_deref())?;
    }
    let owner = owner_of(relative).filter(|_| layout == Layout::Standard);
    if let Some(plain) =
        owner.and_then(|it| wiki.page(&ids::nfc(it))).filter(|it| !it.is_expanded())
    {
        return Err(store::not_expanded(plain.id()));
    }
    let stem = markdown_stem(relative).unwrap_or(relative);
    wiki.place(stem, &relative[stem.len()..]).map(drop)
}

/// The `map/name` that a deeper path lies in.
fn owner_of(relative: &str) -> Option<&str> {
    relative.match_indices('/').nth(1).map(|(end, _)| &relative[..end])
}

/// The files that the one at `path` calls for and that `wiki` lacks: its map's, and its owner's page.
fn scaffolding(wiki: &Wiki, path: &str) -> Result<Vec<(String, String)>, Failure> {
    let (layout, mut files) = (wiki.layout(), Vec::new());
    let relative = layout.relative(path).unwrap_or_default();
    let map = relative.split('/').next().unwrap_or_default();
    let is_standard = layout == Layout::Standard;
    if is_standard && !layout.is_services(map) && wiki.descriptor(&ids::nfc(map)).is_none() {
        let descriptor =
            maps::descriptor(&MapCreate { title: map.to_owned(), ..Default::default() })?;
        files.push((format!("{map}/_map.md"), new_page(&descriptor, &title_line(map))?));
        files.push((format!("{map}/index.md"), index_page(map)?));
        files.push((format!("{map}/log.md"), journal::HEADER.to_owned()));
    }
    let needs_owner = is_standard || !layout.keeps(path, |_| false);
    if let Some(owner) =
        owner_of(relative).filter(|it| needs_owner && wiki.page(&ids::nfc(it)).is_none())
    {
        files.push((format!("{owner}/index.md"), index_page(last_segment(owner))?));
    }
    let files = files.into_iter().map(|(relative, content)| (layout.path(&relative), content));
    Ok(files.filter(|(path, _)| wiki.file(path).is_none()).collect())
}
