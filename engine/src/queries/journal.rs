//! `log_tail`: the latest entries of `log.md`.

use std::sync::Arc;

use cartographer_schemas::Failure;
use cartographer_schemas::limits::READ_BYTES_MAX;
use cartographer_schemas::tools::journal::{LogTail, NoEntries};
use cartographer_schemas::tools::{Cut, OrNote};

use super::read::piece;
use crate::wiki::{File, Wiki, ids, journal};

/// Entries in a tail that gives no `n`.
pub const DEFAULT_ENTRIES: usize = 20;

/// The logs that a tail draws on: the folder's own, and the root's.
pub fn sources<'a>(wiki: &'a Wiki, path: &str) -> [Option<&'a Arc<File>>; 2] {
    [wiki.page(&format!("{}/log", ids::scope(path))), wiki.page("log")]
}

/// The entries of the folder's own log, then those of the root's that are tagged with its path.
pub fn tail(wiki: &Wiki, args: &LogTail) -> Result<OrNote<NoEntries>, Failure> {
    let read = |file: Option<&Arc<File>>| file.map_or(Ok(String::new()), |file| wiki.text(file));
    let [own, root] = sources(wiki, &args.path).map(read);
    let (own, root, tag) = (own?, root?, journal::tag(&args.path));
    let is_tagged = |entry: &&str| {
        tag.is_empty()
            || entry.split_once('\n').is_some_and(|it| it.1.trim_start().starts_with(&tag))
    };
    let entries: Vec<_> =
        journal::entries(&own).chain(journal::entries(&root).filter(is_tagged)).collect();
    let (mut text, mut end) = (String::new(), args.offset);
    for entry in entries.iter().skip(args.offset).take(args.n.unwrap_or(DEFAULT_ENTRIES)) {
        if !text.is_empty() && text.len() + entry.len() > READ_BYTES_MAX {
            break;
        }
        let (start, cut) = piece(entry, 0, READ_BYTES_MAX);
        text += start;
        text += cut.map_or("", |_| "\n[entry truncated; `concept_read` has the whole log]\n");
        text += if text.ends_with('\n') { "" } else { "\n" };
        end += 1;
    }
    if text.is_empty() {
        let note = "No log entries here. Add one with `log_append`.";
        return Ok(OrNote::Json(NoEntries { entries: 0, note }));
    }
    text.extend(Cut::at(end, entries.len()).map(Cut::note));
    Ok(OrNote::Text(text))
}
