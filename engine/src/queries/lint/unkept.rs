//! What lies on disk without being in the wiki. A link to it works, so it is not broken.

use foldhash::HashSet;

use crate::wiki::links::address::last_segment;
use crate::wiki::{Layout, fold_case, markdown_stem};

/// Paths from the concept root, in any case and without `.md`.
#[derive(Default)]
pub struct Unkept {
    /// Files, and folders of which anything may be inside.
    paths: HashSet<String>,
    /// The folders that lead to them.
    folders: HashSet<String>,
    names: HashSet<String>,
}

impl Unkept {
    /// Indexes paths from the KB root.
    pub fn new(layout: Layout, paths: &[&str]) -> Self {
        let mut unkept = Self::default();
        for path in paths.iter().filter_map(|path| layout.relative(path)) {
            let path = key(path.trim_end_matches('/'));
            unkept.folders.extend(folders_of(&path).map(str::to_owned));
            unkept.names.insert(last_segment(&path).to_owned());
            unkept.paths.insert(path);
        }
        unkept
    }

    /// Whether something may be at `path`; or anywhere under its name, if links go `by_name`.
    pub fn may_hold(&self, path: &str, by_name: bool) -> bool {
        let is_hidden = path.starts_with('.') || path.contains("/.");
        if is_hidden || self.paths.is_empty() {
            return is_hidden;
        }
        let path = key(path);
        folders_of(&path).chain([&*path]).any(|it| self.paths.contains(it))
            || self.folders.contains(&path)
            || (by_name && self.names.contains(last_segment(&path)))
    }
}

fn key(path: &str) -> String {
    fold_case(markdown_stem(path).unwrap_or(path))
}

fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}
