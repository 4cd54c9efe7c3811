//! The segments, matched against a wiki, and how new ones are added and merged.

use std::cmp::Reverse;
use std::sync::Arc;

use cartographer_engine::wiki::{File, Wiki};
use foldhash::HashMap;
use rayon::prelude::*;

use super::SearchError;
use super::document::{PerZone, Zone, cost_bytes};
use super::segment::Segment;

/// Bounds the memory that building one segment takes.
const SEGMENT_COST_BYTES_MAX: usize = 64 << 20;
/// Segments this large are not merged to make larger ones.
const SETTLED_COST_BYTES: usize = SEGMENT_COST_BYTES_MAX / 4;

/// Segments whose documents are numbered through, in order. Such a number is a slot.
pub(super) struct Committed {
    pub segments: Vec<Arc<Segment>>,
    /// The page in each slot, or `None` where the wiki has moved on.
    pub files: Vec<Option<Arc<File>>>,
    pub lengths: PerZone<Vec<u32>>,
}

impl Committed {
    /// Matches `segments` with `wiki` by id and stamp, and also returns the pages they lack.
    pub fn reconcile(mut segments: Vec<Arc<Segment>>, wiki: &Wiki) -> (Self, Vec<Arc<File>>) {
        // Should a crash leave a merged segment beside its parts, the parts are the ones to go.
        segments.sort_by_key(|segment| Reverse(segment.page_count()));
        let pages = wiki.pages().filter(|file| file.is_searchable());
        let mut wanted: HashMap<(&str, u64), &Arc<File>> = HashMap::default();
        wanted.reserve(segments.iter().map(|segment| segment.page_count()).sum());
        wanted.extend(pages.map(|file| ((file.id(), file.stamp()), file)));

        let versions = segments.iter().flat_map(|segment| segment.pages());
        let files = versions.map(|version| wanted.remove(&version).cloned()).collect();
        let missing = wanted.into_values().cloned().collect();
        let lengths = Zone::ALL
            .map(|zone| segments.iter().flat_map(|segment| segment.lengths(zone)).collect());
        (Self { segments, files, lengths }, missing)
    }

    /// Extends `segments` to hold every page of `wiki`. Small and outdated segments are merged
    /// by indexing their current pages again.
    pub fn covering(segments: Vec<Arc<Segment>>, wiki: &Wiki) -> Result<Self, SearchError> {
        let (old, mut batch) = Self::reconcile(segments, wiki);
        let mut kept = Vec::new();
        for (first, segment) in old.numbered().collect::<Vec<_>>().into_iter().rev() {
            let slots = &old.files[first..first + segment.page_count()];
            let current: Vec<Arc<File>> = slots.iter().flatten().cloned().collect();
            let is_outdated = current.len() * 2 < slots.len();
            // Merging only with a batch of like size keeps the rewrites per page logarithmic.
            let is_small = total_cost(&current) < SETTLED_COST_BYTES.min(total_cost(&batch) * 2);
            if is_outdated || is_small {
                batch.extend(current);
            } else {
                kept.push(segment.clone());
            }
        }
        batch.sort_unstable_by(|a, b| a.id().cmp(b.id()));
        let built =
            split(&batch).into_par_iter().map(|files| Segment::build(wiki, files).map(Arc::new));
        kept.extend(built.collect::<Result<Vec<_>, _>>()?);
        Ok(Self::reconcile(kept, wiki).0)
    }

    /// Each segment with its first slot.
    pub fn numbered(&self) -> impl Iterator<Item = (usize, &Arc<Segment>)> {
        self.segments.iter().scan(0, |next, segment| {
            let first = *next;
            *next += segment.page_count();
            Some((first, segment))
        })
    }

    /// The slot that holds this very version of `file`.
    pub fn slot_of(&self, file: &File) -> Option<usize> {
        self.numbered()
            .filter_map(|(first, segment)| Some(first + segment.find(file.id())?))
            .find(|&slot| self.files[slot].as_deref() == Some(file))
    }
}

/// The work of indexing `files`, in bytes.
pub(super) fn total_cost<'a>(files: impl IntoIterator<Item = &'a Arc<File>>) -> usize {
    files.into_iter().map(|file| cost_bytes(file)).sum()
}

/// Cuts `files` into runs of like cost; large batches into an even number, to keep two cores busy.
fn split(mut files: &[Arc<File>]) -> Vec<&[Arc<File>]> {
    let total = total_cost(files);
    let share = if total < 2 * SETTLED_COST_BYTES {
        total
    } else {
        total.div_ceil(total.div_ceil(SEGMENT_COST_BYTES_MAX).next_multiple_of(2))
    };
    let mut runs = Vec::new();
    while !files.is_empty() {
        let mut cost = 0;
        let last = files.iter().position(|file| {
            cost += cost_bytes(file);
            cost >= share
        });
        let (run, rest) = files.split_at(last.map_or(files.len(), |last| last + 1));
        runs.push(run);
        files = rest;
    }
    runs
}
