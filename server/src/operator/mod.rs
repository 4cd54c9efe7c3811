//! What an operator does to a KB from outside its tools.

mod import;
mod replay;
mod replay_at;
mod verify;

use cartographer_engine::log::{Log, LogError};
use cartographer_projections::cache;

pub use import::{Copied, ImportOptions, Imported, Remark, import};
pub use replay::{ProjectionName, Replayed, replay};
pub use replay_at::{Rewound, replay_at};
pub use verify::{Verdict, VerifyOptions, verify};

use crate::folder::Folder;
use crate::home::Home;
use crate::kb::Lineage;
use crate::{Error, Settings};

/// Hears how a long command is getting on.
pub trait Progress: Sync {
    /// A stage begins, with this many units of work, or 0 if that is unknown.
    fn begin(&self, stage: &str, total: u64);

    /// Some units are done.
    fn advance(&self, units: u64);
}

/// The sound part of a KB's log. This takes no lock and changes nothing, so it works beside a server.
pub fn read_log(settings: &Settings) -> Result<Log, Error> {
    let folder = Folder::locate(settings)?;
    let lineage = trace(&folder)?;
    lineage
        .opened
        .damage()
        .inspect(|damage| tracing::warn!("the log is read only up to its damage: {damage}"));
    Ok(lineage.opened.log)
}

/// Checks the log as a start would.
fn trace(folder: &Folder) -> Result<Lineage, Error> {
    let home = Home::find()?;
    beside_writer(|| {
        Lineage::trace(folder, &home, cache::load(&folder.cache("checkpoint")), &[], &|_| ())
    })
}

/// A live writer can fill a place that was read as blank and then write past it, which looks like
/// damage. Real damage is at the same record when the log is read again.
fn beside_writer(trace: impl Fn() -> Result<Lineage, LogError>) -> Result<Lineage, Error> {
    let mut seen = None;
    loop {
        let lineage = trace()?;
        if lineage.opened.damage().is_none() || lineage.opened.damage() == seen.as_ref() {
            return Ok(lineage);
        }
        seen = lineage.opened.damage().cloned();
    }
}
