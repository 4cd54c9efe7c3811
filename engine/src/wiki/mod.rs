//! The wiki.

pub mod journal;
