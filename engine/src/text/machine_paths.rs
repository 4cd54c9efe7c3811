//! Paths into someone's home folder, which mean nothing on another machine.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use foldhash::HashSet;

use super::Document;
use super::lines::LineCounter;

/// Starts a run that is skipped, as a URL may hold any of the others.
const URL_MARK: &str = "://";

static STARTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build([URL_MARK, "/Users/", "/home/", "~/", r"C:\Users\"])
        .expect("the patterns are short")
});

/// Each distinct machine path in the body, with the line where it first occurs.
pub fn machine_paths<'a>(document: &Document<'a>) -> Vec<(&'a str, u32)> {
    let (text, mut at) = (document.text(), document.body_span().start);
    let (mut found, mut seen, mut lines) = (Vec::new(), HashSet::default(), LineCounter::new(text));
    while let Some(start) = STARTS.find(Input::new(text).range(at..)) {
        let (before, rest) = text.split_at(start.start());
        let is_url = rest.starts_with(URL_MARK);
        if !is_url && before.ends_with(continues_path) {
            at = start.end();
            continue;
        }
        let run = rest.split(ends_run).next().unwrap_or_default();
        at = before.len() + run.len();
        let path = run.trim_end_matches(['.', ',', ';', ':', '*', ']', '>']);
        if !is_url && seen.insert(path) {
            found.push((path, lines.line_of(before.len())));
        }
    }
    found
}

/// Whether `/home/` after this is the middle of a path, as in `docs/home/` or `${ROOT}/home/`.
fn continues_path(character: char) -> bool {
    character.is_ascii_alphanumeric() || "./~-})".contains(character)
}

fn ends_run(character: char) -> bool {
    character.is_whitespace() || "\"'`()".contains(character)
}
