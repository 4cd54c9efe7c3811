//! What Cartographer derives from its log. Each projection follows it from its own cursor.

pub mod audit;
pub mod cache;
pub mod git;
pub mod history;
pub mod search;
pub mod tree;

use cartographer_engine::log::{Cursor, Log};

/// Why a projection could not catch up. It is retried, and `kb_status` shows the text.
pub type ProjectionError = Box<dyn std::error::Error + Send + Sync>;

/// Follows the log in the background.
pub trait Projection: Send {
    /// Applies the synced records after the cursor.
    fn catch_up(&mut self, log: &Log) -> Result<(), ProjectionError>;

    /// The last record applied.
    fn cursor(&self) -> Option<Cursor>;

    /// Saves whatever the next start should not have to redo.
    fn close(&mut self) -> Result<(), ProjectionError>;
}
