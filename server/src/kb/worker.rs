//! A background job that sleeps until there is work, lets more of it gather, and retries failures.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use cartographer_projections::ProjectionError;
use cartographer_schemas::ids::Seq;
use parking_lot::{Condvar, Mutex};

const RETRY_DELAY_MAX: Duration = Duration::from_millis(800);

/// How the rest of the KB talks to one job.
#[derive(Default)]
pub struct Signal {
    is_woken: AtomicBool,
    is_stopping: Mutex<bool>,
    changed: Condvar,
    /// The last record that the job has dealt with.
    pub reached: AtomicU64,
    error: Mutex<Option<ProjectionError>>,
}

/// Which run of a job this is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Run {
    /// More may follow.
    Next,
    /// The KB is closing.
    Last,
}

impl Signal {
    /// Asks for a run. While one is already due, this costs one atomic swap.
    pub fn wake(&self) {
        if !self.is_woken.swap(true, Ordering::AcqRel) {
            let _guard = self.is_stopping.lock();
            self.changed.notify_one();
        }
    }

    /// Asks for the last run, now.
    pub fn stop(&self) {
        *self.is_stopping.lock() = true;
        self.changed.notify_one();
    }

    /// Looks at why the latest run failed, if it did.
    pub fn error<T>(&self, look: impl FnOnce(&ProjectionError) -> Option<T>) -> Option<T> {
        self.error.lock().as_ref().and_then(look)
    }

    /// How many records the job is short of `target`.
    pub fn lag(&self, target: Seq) -> u64 {
        target.saturating_sub(self.reached.load(Ordering::Relaxed))
    }

    /// Runs `job` `delay` after each wake, until it is stopped.
    pub fn serve(
        &self,
        name: &str,
        delay: Duration,
        mut job: impl FnMut(Run) -> Result<(), ProjectionError>,
    ) {
        let mut pause = delay;
        loop {
            let run = self.wait(pause);
            let error = catch_unwind(AssertUnwindSafe(|| job(run)))
                .unwrap_or_else(|_| Err("it crashed".into()))
                .err();
            pause =
                if error.is_some() { (pause * 2).min(RETRY_DELAY_MAX).max(delay) } else { delay };
            if let Some(error) = &error {
                self.is_woken.store(true, Ordering::Release);
                if run == Run::Last || self.error(|_| Some(())).is_none() {
                    tracing::warn!("{name}: {error}");
                }
            }
            *self.error.lock() = error;
            if run == Run::Last {
                return;
            }
        }
    }

    /// Sleeps for `pause`, unless the KB closes first.
    pub fn pause(&self, pause: Duration) -> Run {
        let mut is_stopping = self.is_stopping.lock();
        self.changed.wait_while_for(&mut is_stopping, |is_stopping| !*is_stopping, pause);
        if *is_stopping { Run::Last } else { Run::Next }
    }

    fn wait(&self, pause: Duration) -> Run {
        let is_idle =
            |is_stopping: &mut bool| !*is_stopping && !self.is_woken.load(Ordering::Acquire);
        self.changed.wait_while(&mut self.is_stopping.lock(), is_idle);
        let run = self.pause(pause);
        self.is_woken.swap(false, Ordering::AcqRel);
        run
    }
}
