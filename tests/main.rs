//! The built binary, driven as users drive it. One executable keeps link time down.

mod assets;
mod claims;
mod indexes;
mod lint;
mod support;
mod templates;

mod adoption;
mod backup;
mod batches;
mod calls;
mod config;
mod end_to_end;
mod export;
mod history;
mod import;
mod incident;
mod keys;
mod links;
mod model;
mod moves;
mod outside_changes;
mod owners;
mod pages;
mod reading;
mod recover;
mod recovery;
mod redact;
mod registry;
mod replay;
mod revert;
mod search;
mod tampering;
mod verify;
