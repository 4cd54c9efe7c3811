//! Cartographer's log, wiki state, commands and queries.

pub mod log;
pub mod text;
pub mod wiki;
