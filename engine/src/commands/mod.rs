//! Writes. Each command edits a [`Draft`](crate::wiki::Draft) or refuses; none touches the disk.

pub mod batch;
pub mod delete;
pub mod guard;
pub mod maps;
pub mod pages;
pub mod patch;
mod precondition;
mod store;
