//! Paths as macOS and Windows compare them: without regard to case or Unicode form.

use std::sync::Arc;

use imbl::OrdSet;

use super::ids::nfc;
use super::{File, FileIndex, Layout};

/// Every path under its folded spelling.
#[derive(Clone, Default)]
pub struct Spellings(OrdSet<(Arc<str>, Arc<str>)>);

/// The form under which two names are the same file on some system.
pub fn fold_case(name: &str) -> String {
    // By character, because `str::to_lowercase` spells a sigma by its neighbours.
    if name.is_ascii() {
        name.to_ascii_lowercase()
    } else {
        nfc(name).chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
    }
}

impl Spellings {
    /// The real paths of the files that `path` names on some system.
    pub fn files(&self, path: &str) -> impl Iterator<Item = &str> {
        let folded: Arc<str> = fold_case(path).into();
        let from_here = self.0.range((folded.clone(), Arc::from(""))..);
        from_here.take_while(move |(it, _)| *it == folded).map(|(_, path)| &**path)
    }

    /// A real spelling of the folder that `path` names on some system. Neither has a final `/`.
    pub fn folder(&self, path: &str) -> Option<&str> {
        let folded: Arc<str> = format!("{}/", fold_case(path)).into();
        let (first, real) = self.0.range((folded.clone(), Arc::from(""))..).next()?;
        let (end, _) = real.match_indices('/').nth(path.matches('/').count())?;
        first.starts_with(&*folded).then(|| &real[..end])
    }

    fn entry(file: &File) -> (Arc<str>, Arc<str>) {
        let folded = fold_case(&file.path);
        (if *folded == *file.path { file.path.clone() } else { folded.into() }, file.path.clone())
    }
}

impl FileIndex for Spellings {
    fn add(&mut self, _: Layout, file: &Arc<File>) {
        self.0.insert(Self::entry(file));
    }

    fn remove(&mut self, _: Layout, file: &Arc<File>) {
        self.0.remove(&Self::entry(file));
    }
}
