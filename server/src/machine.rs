//! What a KB takes from the machine that it runs on, so that a simulation can stand in for it.

use std::sync::Arc;

use cartographer_engine::disk::{Disk, RealDisk};
use cartographer_engine::log::SEGMENT_BYTES;
use jiff::Timestamp;

use crate::Error;
use crate::home::{self, Home};

/// The disk, the clock, randomness and the user's data directory.
pub trait Machine: Send + Sync {
    fn disk(&self) -> Arc<dyn Disk> {
        Arc::new(RealDisk)
    }

    fn segment_bytes(&self) -> u64 {
        SEGMENT_BYTES
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    /// Fresh, secret randomness.
    fn seed(&self) -> [u8; 32] {
        home::random()
    }

    fn home(&self) -> Result<Home, Error> {
        Home::find()
    }
}

/// The real one.
pub struct ThisMachine;

impl Machine for ThisMachine {}
