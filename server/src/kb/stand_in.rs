//! Reads go on while the log is damaged or cannot be written: a scratch log adopts the tree.

use std::fs;
use std::io::Write;
use std::time::{Duration, Instant};

use cartographer_engine::log::{Damage, LogError, Opened, Writer};
use cartographer_schemas::Failure;
use tempfile::TempDir;

use crate::folder::Folder;
use crate::{Error, home};

/// Opening is costly, so it is not tried again sooner than this.
const REOPEN_DELAY: Duration = Duration::from_secs(1);
/// Enough for the padding that a start adds to the log.
const PROBE_BYTES: usize = 512 << 10;

/// Why the KB's own log is not in use, and the folder of the one that stands in for it.
pub struct StandIn {
    /// What every write is told.
    pub refusal: Failure,
    /// The first bad record, unless the disk is at fault.
    pub damage: Option<Damage>,
    real: Folder,
    since: Instant,
    _scratch: TempDir,
}

impl StandIn {
    /// Also gives the KB's paths with its state in the scratch folder, and a writer for the log there.
    pub fn new(cause: LogError, real: &Folder) -> Result<(Self, Folder, Writer), Error> {
        let damage =
            if let LogError::Damaged(damage) = &cause { Some(damage.clone()) } else { None };
        let mut refusal = Failure::from(cause);
        if damage.is_some() {
            refusal = refusal
                .within("the log is cut or corrupt, so writes fail until `cartographer recover`");
        }
        tracing::error!("{}; serving reads from the tree", refusal.message);
        let scratch = tempfile::tempdir().map_err(Error::at(&std::env::temp_dir()))?;
        let folder = real.with_state_in(scratch.path());
        fs::create_dir(folder.log_dir()).map_err(Error::at(scratch.path()))?;
        let opened = Opened::check(folder.storage(), None, &[], &|_| ())?;
        let writer = opened.resume(home::new_key(), home::random(), None, folder.machine.now())?;
        Ok((
            Self { refusal, damage, real: real.clone(), since: Instant::now(), _scratch: scratch },
            folder,
            writer,
        ))
    }

    /// Whether the disk was at fault and takes writes again, so that the KB should be opened anew.
    pub fn is_outlived(&self) -> bool {
        let probe = || tempfile::tempfile_in(self.real.log_dir())?.write_all(&vec![0; PROBE_BYTES]);
        self.damage.is_none() && self.since.elapsed() > REOPEN_DELAY && probe().is_ok()
    }
}
