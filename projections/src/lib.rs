//! What Cartographer derives from its log. Each projection follows it from its own cursor.

pub mod git;

pub mod search;
