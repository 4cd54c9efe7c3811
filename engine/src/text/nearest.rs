//! The lines most like a text that was not found, in time linear in the page.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

const LINES_MAX: usize = 3;
const EXCERPT_BYTES_MAX: usize = 300;
/// How many lines of the missing text are searched for one by one.
const PROBES_MAX: usize = 32;

/// A line of the page, or the part of a long one that matters.
#[derive(Serialize)]
pub struct Nearest<'a> {
    line: u32,
    text: &'a str,
}

/// The lines of `text`, numbered from `first_line`, that share most with `missing`; best first.
pub fn nearest_lines<'a>(text: &'a str, first_line: u32, missing: &str) -> Vec<Nearest<'a>> {
    let probe = probe(text, missing);
    // Each trigram of the probe, with the last line that was credited for it.
    let mut wanted: HashMap<_, u32> = trigrams(probe).map(|trigram| (trigram, 0)).collect();
    let mut best = Vec::with_capacity(LINES_MAX + 1);
    for (number, line) in (first_line..).zip(text.lines()) {
        let is_new = |trigram: &u32| {
            wanted.get_mut(trigram).is_some_and(|last| std::mem::replace(last, number) != number)
        };
        let shared = trigrams(line).filter(is_new).count();
        if shared > 0 && shared * 4 >= wanted.len() {
            best.push((Reverse(shared), line.len().abs_diff(probe.len()), number, line));
            best.sort_unstable();
            best.truncate(LINES_MAX);
        }
    }
    best.into_iter()
        .map(|(_, _, line, text)| Nearest { line, text: excerpt(text, probe) })
        .collect()
}

/// The line of `missing` to compare with: the first that the text lacks, else its first.
fn probe<'a>(text: &str, missing: &'a str) -> &'a str {
    let lines = missing.lines().map(str::trim).filter(|line| !line.is_empty()).take(PROBES_MAX);
    let line = lines.clone().find(|line| !text.contains(line)).or(lines.clone().next());
    let line = line.unwrap_or_default();
    &line[..line.floor_char_boundary(EXCERPT_BYTES_MAX)]
}

fn trigrams(text: &str) -> impl Iterator<Item = u32> {
    let pack = |packed, byte: &u8| packed << 8 | u32::from(byte.to_ascii_lowercase());
    text.as_bytes().windows(3).map(move |bytes| bytes.iter().fold(0, pack))
}

/// A short line whole, and of a long one the part around the probe's longest word in it.
fn excerpt<'a>(line: &'a str, probe: &str) -> &'a str {
    let found = probe.split_whitespace().filter_map(|word| Some((word.len(), line.find(word)?)));
    let centre = found.max().map_or(0, |(_, at)| at);
    let last_start = line.len().saturating_sub(EXCERPT_BYTES_MAX);
    let start = centre.saturating_sub(EXCERPT_BYTES_MAX / 2).min(last_start);
    &line[line.ceil_char_boundary(start)..line.floor_char_boundary(start + EXCERPT_BYTES_MAX)]
}
