//! Indexes that are brought up to date when asked for, so that writes do not pay for them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{File, FileMap, Layout, Wiki, differences};

/// An index over a wiki's files. Build it from persistent collections, so that a clone is cheap.
pub trait FileIndex: Clone + Default {
    /// Takes a file in.
    fn add(&mut self, layout: Layout, file: &Arc<File>);

    /// Takes out a file that was added.
    fn remove(&mut self, layout: Layout, file: &Arc<File>);
}

/// An index, and the files that it was last brought up to date with.
#[derive(Default)]
pub struct Derived<T>(Mutex<(FileMap, Arc<T>)>);

impl<T: FileIndex> Derived<T> {
    /// The index for exactly this version. It costs the difference from the last one asked for.
    pub fn of(&self, wiki: &Wiki) -> Arc<T> {
        let (files, index) = &mut *self.0.lock();
        if !files.ptr_eq(&wiki.files) {
            let index = Arc::make_mut(index);
            for (old, new) in differences(files, &wiki.files) {
                old.into_iter().for_each(|file| index.remove(wiki.layout, file));
                new.into_iter().for_each(|file| index.add(wiki.layout, file));
            }
            *files = wiki.files.clone();
        }
        index.clone()
    }
}
