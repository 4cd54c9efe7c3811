//! The built binary, driven as users drive it. One executable keeps link time down.

mod assets;
mod claims;
mod indexes;
mod support;
mod templates;

mod adoption;
mod batches;
mod calls;
mod end_to_end;
mod history;
mod import;
mod links;
mod model;
mod moves;
mod outside_changes;
mod owners;
mod pages;
mod reading;
mod recovery;
mod registry;
mod replay;
mod revert;
mod search;
mod verify;
