//! Reads. Each query is a function of one [`Wiki`](crate::wiki::Wiki) version, or of the log.

pub mod diff;
pub mod filter;
pub mod list;
pub mod operations;
pub mod overview;
pub mod read;
