//! Unified diffs, for dry runs and history.

use std::sync::Arc;
use std::time::Duration;

use cartographer_schemas::limits::READ_BYTES_MAX;
use similar::{DiffOp, TextDiff};

use super::read::piece;
use crate::log::LogError;
use crate::wiki::{File, Wiki};

/// Past this, the diff is still right but no longer the shortest.
const SEARCH_TIME_MAX: Duration = Duration::from_millis(500);

/// One side of a diff: a path and its bytes, or nothing.
pub type Side<'a> = Option<(&'a str, &'a [u8])>;

/// The diff of one file.
pub fn unified(old: Side, new: Side) -> String {
    let name = |side: Side, prefix| {
        side.map_or("/dev/null".to_owned(), |(path, _)| format!("{prefix}/{path}"))
    };
    let header = format!("--- {}\n+++ {}\n", name(old, "a"), name(new, "b"));
    let [old, new] = [old, new].map(|side| side.map_or(&[][..], |(_, content)| content));
    match (std::str::from_utf8(old), std::str::from_utf8(new)) {
        _ if old == new => header,
        (Ok(old), Ok(new)) => {
            let diff = TextDiff::configure().timeout(SEARCH_TIME_MAX).diff_lines(old, new);
            format!("{header}{}", diff.unified_diff())
        }
        _ => format!("{header}Binary files differ ({} and {} bytes)\n", old.len(), new.len()),
    }
}

/// What is kept, dropped and added on the way from one list of lines to another.
pub fn steps(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    TextDiff::configure().timeout(SEARCH_TIME_MAX).diff_slices(old, new).ops().to_vec()
}

/// Cuts a diff to what one reply may hold, and says so.
pub fn bounded(diff: &str) -> String {
    let (start, cut) = piece(diff, 0, READ_BYTES_MAX);
    format!("{start}{}", cut.map_or("", |_| "\n[truncated]\n"))
}

/// The diff of every file that differs between two versions, bounded.
pub fn between(before: &Wiki, after: &Wiki) -> Result<String, LogError> {
    let read =
        |wiki: &Wiki, file: Option<&Arc<File>>| file.map(|file| wiki.content(file)).transpose();
    let mut diff = String::new();
    for (old, new) in after.files_changed_since(before) {
        if diff.len() > READ_BYTES_MAX {
            break;
        }
        let (old_content, new_content) = (read(before, old)?, read(after, new)?);
        diff += &unified(
            old.map(|file| file.path()).zip(old_content.as_deref()),
            new.map(|file| file.path()).zip(new_content.as_deref()),
        );
    }
    Ok(bounded(&diff))
}
