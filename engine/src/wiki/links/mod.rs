//! Where links lead, and which pages link to a file.
//!
//! The index holds no resolved edge, since one new file can redirect links anywhere. It lists files
//! under the names that they answer to, and pages under the names that they mention. A name is the
//! last segment of a path in any case, so it narrows a search to a few files that are then resolved.

pub mod address;
mod resolve;

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use imbl::OrdMap;

use self::address::{last_segment, locate, page_stem};
use super::{File, FileIndex, Layout, Role, Shape, Wiki, fold_case};
use crate::text::LinkStyle;

pub use resolve::Target;

/// The frontmatter keys whose values are bare ids.
pub const ID_KEYS: [&str; 2] = ["superseded_by", "involves"];

/// The link graph of one version of a wiki. Give its methods that same version.
#[derive(Clone, Default)]
pub struct Links {
    answering: ByName,
    mentioning: ByName,
}

/// The hash of a name. A collision only adds a candidate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Name(u64);

impl Name {
    /// The name of a path. `a/b.md`, `a/b` and `a/b/index.md` have the same one.
    fn of(path: &str) -> Self {
        let mut path = path;
        while let Some(stem) = page_stem(path) {
            path = stem;
        }
        let name = match path.rsplit_once('/') {
            Some((folder, name)) if name.eq_ignore_ascii_case("index") => last_segment(folder),
            None if path.is_empty() => "index",
            _ => last_segment(path),
        };
        Self(foldhash::fast::FixedState::default().hash_one(fold_case(name)))
    }
}

#[derive(Clone, Default)]
struct ByName(OrdMap<(Name, Arc<str>), Arc<File>>);

impl ByName {
    fn get(&self, name: Name) -> impl Iterator<Item = &Arc<File>> {
        let from_here = self.0.range((name, Arc::<str>::default())..);
        from_here.take_while(move |((it, _), _)| *it == name).map(|(_, file)| file)
    }

    /// The files under any of the names, each once, by path.
    fn any(&self, names: impl Iterator<Item = Name>) -> Vec<&Arc<File>> {
        let mut files: Vec<_> = distinct(names).flat_map(|name| self.get(name)).collect();
        files.sort_by_key(|file| file.path());
        files.dedup_by_key(|file| file.path());
        files
    }

    fn add(&mut self, names: impl Iterator<Item = Name>, file: &Arc<File>) {
        distinct(names).for_each(|name| _ = self.0.insert((name, file.path.clone()), file.clone()));
    }

    fn remove(&mut self, names: impl Iterator<Item = Name>, file: &File) {
        distinct(names).for_each(|name| _ = self.0.remove(&(name, file.path.clone())));
    }
}

fn distinct(names: impl Iterator<Item = Name>) -> impl Iterator<Item = Name> {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.dedup();
    names.into_iter()
}

/// The names by which a link can reach a file.
fn answers(file: &File) -> impl Iterator<Item = Name> {
    let own = [Name::of(file.id()), Name::of(last_segment(&file.address()))];
    let own = own.into_iter().filter(|_| file.role() != Role::Artifact);
    own.chain(file.aliases().map(Name::of))
}

/// The texts in a page's frontmatter that may be the target of a wiki-link, or a bare id.
pub fn frontmatter_mentions(file: &File) -> impl Iterator<Item = &str> {
    let insides = file.fields().iter().flat_map(|field| {
        // To YAML an unquoted `[[page]]` is a nested list, so its brackets are gone.
        let is_bare = field.shape == Shape::Nested || ID_KEYS.contains(&field.key);
        field.text.split("[[").skip(usize::from(!is_bare))
    });
    let targets = insides.filter_map(|inside| inside.split([']', '|', '#']).next());
    targets.map(|target| target.trim_end_matches('\\').trim())
}

/// The names in a page's links, and those in its frontmatter that may be links.
fn mentions(file: &File) -> impl Iterator<Item = Name> {
    let body = file.page().into_iter().flat_map(|page| page.links());
    let frontmatter = frontmatter_mentions(file).map(|target| (LinkStyle::Wiki, target));
    let targets = body.map(|link| (link.style, link.target)).chain(frontmatter);
    let targets = targets.filter(|(_, target)| !target.is_empty());
    targets.filter_map(|(style, target)| Some(Name::of(&locate(file, style, target)?)))
}

impl FileIndex for Links {
    fn add(&mut self, _: Layout, file: &Arc<File>) {
        self.answering.add(answers(file), file);
        self.mentioning.add(mentions(file), file);
    }

    fn remove(&mut self, _: Layout, file: &Arc<File>) {
        self.answering.remove(answers(file), file);
        self.mentioning.remove(mentions(file), file);
    }
}

impl Links {
    /// The pages that may link to one of the pages `ids`, which need not exist; by path.
    pub fn mentioning<'i>(
        &self,
        wiki: &Wiki,
        ids: impl Iterator<Item = &'i str>,
    ) -> Vec<&Arc<File>> {
        let names = |id| wiki.page(id).into_iter().flat_map(|it| answers(it)).chain([Name::of(id)]);
        self.mentioning.any(ids.flat_map(names))
    }

    /// Where each link in a page's body leads, in file order.
    pub fn targets<'a>(
        &'a self,
        wiki: &'a Wiki,
        from: &'a File,
    ) -> impl Iterator<Item = Target<'a>> {
        let links = from.page().into_iter().flat_map(|page| page.links());
        links.map(move |link| self.resolve(wiki, from, &link))
    }

    /// Every page with a link that may lead to one of `files`, or elsewhere once they come, go or
    /// change; by path, with a few others. The files may be of any version: give both the old and
    /// the new one of each that changed.
    pub fn affected_by<'f>(&self, files: impl IntoIterator<Item = &'f File>) -> Vec<&Arc<File>> {
        let (mut names, mut folders) = (Vec::new(), HashSet::default());
        for file in files {
            names.extend(answers(file));
            folders.extend(file.id().match_indices('/').map(|(end, _)| &file.id()[..end]));
        }
        // A folder without an index is a target only while it holds a file.
        let bare_folders = folders.into_iter().filter(|folder| !self.has_index(folder));
        self.mentioning.any(names.into_iter().chain(bare_folders.map(Name::of)))
    }

    fn has_index(&self, folder: &str) -> bool {
        let is_index = |file: &Arc<File>| file.address().strip_suffix("/index") == Some(folder);
        self.answering.get(Name::of(folder)).any(is_index)
    }
}
