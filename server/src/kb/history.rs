//! The history index of an open KB: opened on first use, caught up for each query, rebuilt if it fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use cartographer_engine::log::Position;
use cartographer_engine::queries::changes::Write;
use cartographer_engine::wiki::{Layout, Wiki};
use cartographer_projections::history::History;
use cartographer_projections::{ProjectionError, git};
use cartographer_schemas::Failure;
use cartographer_schemas::ids::Seq;
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use super::worker::Run;
use super::{Kb, index_failure};
use crate::Lifetime;

/// In the background, a long catching up is done in steps of this many records, so that it can stop.
const STEP_RECORDS: Seq = 20_000;

/// What a KB knows of its past.
#[derive(Default)]
pub struct Memory {
    index: RwLock<Option<History>>,
    /// The commits from before the log, newest first, and how far back they were read.
    prehistory: Mutex<Option<(Timestamp, Arc<[Write<'static>]>)>>,
}

impl Kb {
    /// Runs a query on the history of `wiki`. It runs again if the index had to be rebuilt.
    pub fn history<T>(
        &self,
        wiki: &Wiki,
        query: impl FnMut(&History) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.history_through(wiki.cursor().map_or(0, |it| it.head.seq), query)
    }

    /// Like [`Self::history`], for a query that must see every call that has had its reply.
    pub fn whole_history<T>(
        &self,
        query: impl FnMut(&History) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.writer.sync()?;
        self.history_through(self.log().synced(), query)
    }

    fn history_through<T>(
        &self,
        seq: Seq,
        mut query: impl FnMut(&History) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        // A scratch log's past is not the KB's.
        self.stand_in.as_ref().map_or(Ok(()), |stand_in| Err(stand_in.refusal.clone()))?;
        self.writer.sync_through(seq)?;
        // sled reports some damage only by panicking.
        if let Ok(Ok(result)) = catch_unwind(AssertUnwindSafe(|| self.try_history(seq, &mut query)))
        {
            return result;
        }
        {
            let mut slot = self.memory.index.write();
            *slot = None;
            History::discard(&self.folder.cache("history")).map_err(index_failure)?;
        }
        self.try_history(seq, &mut query)?
    }

    /// The outer error is the index's own.
    fn try_history<T>(
        &self,
        seq: Seq,
        query: &mut impl FnMut(&History) -> Result<T, Failure>,
    ) -> Result<Result<T, Failure>, Failure> {
        let (mut slot, mut caught_up) = (self.memory.index.read(), Ok(()));
        if slot.as_ref().is_none_or(|history| history.reached() < seq) {
            drop(slot);
            let mut locked = self.memory.index.write();
            let open =
                || History::open(&self.folder.cache("history"), self.log()).map_err(index_failure);
            // It is out of its slot meanwhile, so that a panic cannot leave half a record in it.
            let mut history = locked.take().map_or_else(open, Ok)?;
            caught_up = history.catch_up(seq);
            self.signals.history.reached.store(history.reached(), Ordering::Relaxed);
            *locked = Some(history);
            slot = RwLockWriteGuard::downgrade(locked);
        }
        let history = slot.as_ref().expect("the index was just opened");
        let result = caught_up.and_then(|()| query(history));
        history.check().map(|()| result)
    }

    /// The background job. A process that makes one call opens the index only if that call needs it.
    pub(super) fn follow_history(&self, run: Run) -> Result<(), ProjectionError> {
        let signal = &self.signals.history;
        if run == Run::Next && self.lifetime == Lifetime::Server && self.stand_in.is_none() {
            // At a first start the cores belong to the index that the first search waits for.
            drop(self.search.lock());
            let target = self.log().synced();
            while signal.lag(target) > 0 && signal.pause(Duration::ZERO) == Run::Next {
                let next = target.min(signal.reached.load(Ordering::Relaxed) + STEP_RECORDS);
                let reached = self.history_through(next, |history| Ok(history.reached()))?;
                signal.reached.store(reached, Ordering::Relaxed);
            }
        }
        let closing = (run == Run::Last).then(|| self.memory.index.write().take()).flatten();
        closing.filter(|_| self.folder.is_held_by(&self.lock)).map_or(Ok(()), History::close)
    }

    /// The commits from before the log began, newest first, back to `since` at least.
    pub fn prehistory(
        &self,
        layout: Layout,
        since: Timestamp,
    ) -> Result<Arc<[Write<'static>]>, Failure> {
        let mut known = self.memory.prehistory.lock();
        if let Some((_, writes)) = known.as_ref().filter(|(reach, _)| *reach <= since) {
            return Ok(writes.clone());
        }
        let began = self.log().record_at(Position::start_of(1))?.at();
        let commits =
            git::commits_between(self.folder.root(), since, began).map_err(index_failure)?;
        // Git's times are whole seconds, so the log's own first commits seem to come before it.
        let is_logged = |it: &git::PastCommit| it.is_ours && it.at.as_second() == began.as_second();
        let write = |commit: git::PastCommit| {
            let mut write = Write::new(0, commit.at, commit.author, commit.subject);
            for change in commit.changes {
                write.add(layout, &change.path, change.moved_from.as_deref(), change.kind);
            }
            write
        };
        let writes = commits.into_iter().filter(|it| !is_logged(it)).map(write).collect();
        Ok(known.insert((since, writes)).1.clone())
    }

    /// The commit that is checked out, if there is one.
    pub fn head_commit(&self) -> Option<String> {
        git::head_commit(self.folder.root())
    }
}
