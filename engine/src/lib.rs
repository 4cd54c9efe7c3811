//! Cartographer's log, wiki state, commands and queries.

pub mod text;
