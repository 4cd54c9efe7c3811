//! Gives each file of a foreign tree its place in the KB. The same tree always gets the same places.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::wiki::ids::{self, RESERVED_NAMES};
use crate::wiki::links::address::last_segment;
use crate::wiki::{Layout, Wiki, fold_case, folder_of, markdown_stem};

/// The map for files that lie in no folder.
const LOOSE_MAP: &str = "notes";
/// The concept that holds a map's files of the kinds that only a concept can hold.
const ATTACHMENTS: &str = "attachments";
/// Leaves room for a suffix and an extension.
const NAME_BYTES_MAX: usize = 200;

/// Which folders go to which maps.
#[derive(Clone, Debug, Default)]
pub struct Mapping {
    /// Folders of the source, each with its map. The deepest one that holds a file applies.
    pub maps: Vec<(String, String)>,
    /// The map for everything else. Without one, each top folder is a map.
    pub default_map: Option<String>,
    /// Whether a folder's `README.md` serves as its page when it has no `index.md`.
    pub dir_as_concept: bool,
}

impl Mapping {
    /// The map for a file, and its path within that map.
    fn split<'a>(&'a self, path: &'a str) -> (&'a str, &'a str) {
        let within = |(folder, map): &'a (String, String)| match folder.as_str() {
            "" => Some((map.as_str(), path)),
            folder => Some((map.as_str(), path.strip_prefix(folder)?.strip_prefix('/')?)),
        };
        let mapped = self.maps.iter().filter_map(within).min_by_key(|(_, rest)| rest.len());
        let by_default = self.default_map.as_deref().map(|map| (map, path));
        mapped.or(by_default).or(path.split_once('/')).unwrap_or((LOOSE_MAP, path))
    }
}

/// Where a file goes.
#[derive(Clone, Debug)]
pub struct Place {
    /// Its path from the concept root.
    pub path: String,
    /// Why that is not the path which the mapping alone would give.
    pub cause: Option<&'static str>,
}

/// A place that another file may want too.
struct Wish {
    folders: Vec<String>,
    name: String,
    /// With its dot.
    extension: String,
    /// Whether it is the page of the folder `name`.
    is_index: bool,
    cause: Option<&'static str>,
}

impl Wish {
    fn stem(&self) -> String {
        format!("{}/{}", self.folders.join("/"), self.name)
    }

    fn is_page(&self) -> bool {
        self.extension == ".md"
    }
}

/// The place of each of `paths`, which are sorted.
pub fn places(wiki: &Wiki, mapping: &Mapping, paths: &[&str]) -> BTreeMap<String, Place> {
    let layout = wiki.layout();
    let mut wishes: Vec<_> =
        paths.iter().map(|path| (*path, wish(layout, mapping, path))).collect();
    // A file that can keep its name has the first claim to it, and a folder's own index to its id.
    wishes.sort_by_key(|(path, wish)| (wish.cause.is_some(), !wish.is_index, is_readme(path)));
    let mut folders = Folders { wiki, spellings: HashMap::default() };
    wishes.iter_mut().for_each(|(_, wish)| folders.respell(wish));
    let (mut taken, mut copies) = (HashSet::default(), HashMap::<String, usize>::default());
    let mut place = |mut wish: Wish| {
        let (key, name) = (fold_case(&(wish.stem() + &wish.extension)), wish.name.clone());
        while !taken.insert(fold_case(&(wish.stem() + &wish.extension))) {
            let copy = copies.entry(key.clone()).and_modify(|it| *it += 1).or_insert(2);
            (wish.name, wish.is_index) = (format!("{name}-{copy}"), false);
            wish.cause = Some("another file has that name");
        }
        Place { path: folders.path_of(&wish), cause: wish.cause }
    };
    wishes.into_iter().map(|(path, wish)| (path.to_owned(), place(wish))).collect()
}

fn is_readme(path: &str) -> bool {
    last_segment(path).eq_ignore_ascii_case("readme.md")
}

fn wish(layout: Layout, mapping: &Mapping, path: &str) -> Wish {
    let path = ids::nfc(path);
    let (map, rest) = mapping.split(&path);
    let mut folders: Vec<_> =
        [map].into_iter().chain(folder_of(rest).split_terminator('/')).collect();
    let file = last_segment(rest);
    let (mut name, extension) = match markdown_stem(file) {
        Some(stem) => (stem, ".md"),
        None => file.split_at(file.rfind('.').unwrap_or(file.len())),
    };
    let is_index = extension == ".md"
        && folders.len() > 1
        && (name == "index" || mapping.dir_as_concept && is_readme(file));
    if is_index {
        name = folders.pop().unwrap_or_default();
    }
    let mut cause = None;
    let mut folders: Vec<_> = folders.iter().map(|it| usable(it, true, &mut cause)).collect();
    let mut name = usable(name, extension == ".md", &mut cause);
    let extension = match extension.strip_prefix('.') {
        Some(end) => format!(".{}", &usable(&format!("x{end}"), false, &mut cause)[1..]),
        None => String::new(),
    };
    let extension = extension.trim_end_matches('.').to_owned();
    if layout == Layout::Standard && extension == ".md" && folders.len() > 2 {
        let joined = folders.drain(2..).chain([name]).collect::<Vec<_>>().join("-");
        // The end of a long path says more than its start.
        let tail =
            &joined[joined.ceil_char_boundary(joined.len().saturating_sub(NAME_BYTES_MAX))..];
        name = usable(tail, true, &mut cause);
        cause = Some("an id has 3 segments at most");
    }
    let is_kept = layout.keeps(&layout.path(&format!("{map}/{name}{extension}")), |_| false);
    if folders.len() == 1 && !is_kept {
        folders.push(ATTACHMENTS.to_owned());
        cause = Some("only an expanded concept can hold this kind of file");
    }
    Wish { folders, name, extension, is_index, cause }
}

/// The nearest name that any system and any link can hold; if `is_id`, one that an id can too.
fn usable(name: &str, is_id: bool, cause: &mut Option<&'static str>) -> String {
    let is_portable = |name: &str| ids::check_portable(name).is_ok();
    let mut usable = name.to_owned();
    if !is_portable(name) || name.len() > NAME_BYTES_MAX || markdown_stem(name).is_some() {
        let kept: String = name[..name.floor_char_boundary(NAME_BYTES_MAX)]
            .replace(|character| !is_portable(&format!("x{character}x")), "-");
        let kept = kept.trim_matches(|it: char| it.is_whitespace() || it == '.' || it == '-');
        usable = markdown_stem(kept).map_or(kept.to_owned(), |stem| format!("{stem}-md"));
        if !is_portable(&usable) {
            usable.insert(0, '_');
        }
        *cause = Some("the name is not portable");
    }
    if is_id && RESERVED_NAMES.iter().any(|it| it.eq_ignore_ascii_case(&usable)) {
        usable.push_str("-page");
        *cause = Some("the name is reserved");
    }
    usable
}

/// One spelling for each folder: the KB's, else the first that was asked for.
struct Folders<'a> {
    wiki: &'a Wiki,
    /// The last name of each folder, by its folded path.
    spellings: HashMap<String, String>,
}

impl Folders<'_> {
    fn respell(&mut self, wish: &mut Wish) {
        let (layout, mut path) = (self.wiki.layout(), String::new());
        for name in &mut wish.folders {
            path.push_str(name);
            let spelling = self.spellings.entry(fold_case(&path)).or_insert_with(|| {
                let is_services = path == *name && layout.is_services(&name.to_lowercase());
                let spellings = self.wiki.spellings();
                let known = spellings.folder(&layout.path(&path)).map(last_segment);
                known.or(is_services.then_some("services")).unwrap_or(name).to_owned()
            });
            if ids::nfc(spelling) != *name {
                wish.cause = Some("a folder's name differs from another's only by case");
            }
            spelling.clone_into(name);
            path.push('/');
        }
    }

    /// A page that shares its name with a folder becomes that folder's page, under the same id.
    fn path_of(&self, wish: &Wish) -> String {
        let (layout, stem) = (self.wiki.layout(), wish.stem());
        let folder = self.spellings.get(&fold_case(&stem));
        let is_owner = wish.is_index || folder.is_some() && layout == Layout::Standard;
        if wish.is_page() && is_owner && layout.can_be_expanded(&stem) {
            format!("{}{}/index.md", folder_of(&stem), folder.unwrap_or(&wish.name))
        } else {
            stem + &wish.extension
        }
    }
}
