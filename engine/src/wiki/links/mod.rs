//! Where links lead, and which pages link to a file.
//!
//! The index holds no resolved edge, since one new file can redirect links anywhere. It lists files
//! under the names that they answer to, and pages under the names that they mention. A name is the
//! last segment of a path in any case, so it narrows a search to a few files that are then resolved.

pub mod address;
mod resolve;

use std::hash::BuildHasher;
use std::sync::Arc;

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

/// The names in a page's links, and those in its frontmatter that may be links.
fn mentions(file: &File) -> impl Iterator<Item = Name> {
    let body = file.page().into_iter().flat_map(|page| page.links());
    let frontmatter = file.fields().iter().flat_map(|field| {
        // To YAML an unquoted `[[page]]` is a nested list, so its brackets are gone.
        let is_bare = field.shape == Shape::Nested || ID_KEYS.contains(&field.key);
        let insides = field.text.split("[[").skip(usize::from(!is_bare));
        insides.filter_map(|inside| inside.split([']', '|', '#']).next())
    });
    let frontmatter = frontmatter.map(|it| (LinkStyle::Wiki, it.trim_end_matches('\\').trim()));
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
    /// The pages whose body links to `file`, by path. Indexes count, and so does the page itself.
    pub fn referrers<'a>(
        &'a self,
        wiki: &'a Wiki,
        file: &'a File,
    ) -> impl Iterator<Item = &'a Arc<File>> {
        let is_it = move |target: &Target| target.file().is_some_and(|it| it.path == file.path);
        self.linking(wiki, answers(file).collect(), is_it)
    }

    /// The pages whose body links to the page `id`, which does not exist; by path.
    pub fn referrers_of_missing<'a>(
        &'a self,
        wiki: &'a Wiki,
        id: &'a str,
    ) -> impl Iterator<Item = &'a Arc<File>> {
        self.linking(wiki, vec![Name::of(id)], move |target| target.page_id() == Some(id))
    }

    fn linking<'a>(
        &'a self,
        wiki: &'a Wiki,
        names: Vec<Name>,
        is_wanted: impl Fn(&Target) -> bool,
    ) -> impl Iterator<Item = &'a Arc<File>> {
        let candidates = self.mentioning.any(names.into_iter());
        candidates.into_iter().filter(move |from| self.targets(wiki, from).any(|it| is_wanted(&it)))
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
        // A folder exists only while it holds a file.
        let folders = |file: &'f File| file.id().rsplit('/').skip(1).map(Name::of);
        self.mentioning.any(files.into_iter().flat_map(|file| answers(file).chain(folders(file))))
    }
}
