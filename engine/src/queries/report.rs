//! What keeps reports on many pages short, whatever the pages hold.

use cartographer_schemas::tools::{Cut, Text, window};

use super::read::piece;

/// Lines, findings or blockers in one result.
pub const ITEMS_MAX: usize = 200;
const LINE_BYTES_MAX: usize = 1000;

/// A line for each item from `offset` on, or the note if there are no items at all.
pub(super) fn lines<T>(
    items: impl Iterator<Item = T>,
    offset: usize,
    line: impl Fn(T) -> String,
    note: &str,
) -> Text {
    let mut items = items.peekable();
    if items.peek().is_none() {
        return Text(note.to_owned());
    }
    let (items, cut) = window(items, offset, ITEMS_MAX);
    if items.is_empty() {
        return Text(format!("[nothing more from offset {offset} on]"));
    }
    let lines = items.into_iter().map(|item| one_line(&line(item))).chain(cut.map(Cut::note));
    Text(lines.collect::<Vec<_>>().join("\n"))
}

/// A page's text, cut to length and unable to pass for another line of the report.
pub(super) fn one_line(text: &str) -> String {
    let (start, cut) = piece(text.trim(), 0, LINE_BYTES_MAX);
    start.replace(char::is_control, " ") + cut.map_or("", |_| "…")
}
