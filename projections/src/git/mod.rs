//! One git commit per write. `docs/git.md` says what a user can rely on.
//!
//! `projection` follows the log one `run` at a time, `batch` decides what each commit holds,
//! `branch` makes the commits, and `store` puts them on disk. [`Checkout`] serves the writer.

mod attributes;
mod batch;
mod branch;
mod checkout;
mod drift;
mod error;
mod holders;
mod ledger;
mod message;
mod past;
mod progress;
mod projection;
mod run;
mod saved;
mod setup;
mod store;
mod survey;
mod trailers;
mod transfer;
mod upstream;

#[cfg(test)]
mod tests;

pub use checkout::Checkout;
pub use drift::{Drift, Lodged};
pub use error::GitError;
pub use holders::Holders;
pub use past::{PastChange, PastCommit, commits_between, head_commit};
pub use projection::GitProjection;
pub use transfer::Refs;
