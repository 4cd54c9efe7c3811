//! Reads. Each query is a function of one [`Wiki`](crate::wiki::Wiki) version, or of the log.

pub mod assets;
pub mod claims;
pub mod diff;
pub mod filter;
pub mod indexes;
pub mod journal;
pub mod list;
pub mod operations;
pub mod overview;
pub mod read;
pub mod report;
pub mod templates;
