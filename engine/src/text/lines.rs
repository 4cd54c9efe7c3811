//! Lines and line ends. A line ends in LF or CRLF, and one file may mix the two.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memrchr};

/// Space and tab.
pub const BLANKS: [char; 2] = [' ', '\t'];

/// The text with LF for every CRLF.
pub fn to_lf(text: &str) -> Cow<'_, str> {
    match memchr(b'\r', text.as_bytes()) {
        Some(_) => text.replace("\r\n", "\n").into(),
        None => text.into(),
    }
}

/// LF text with `ending` for every LF.
pub fn from_lf<'a>(text: &'a str, ending: &str) -> Cow<'a, str> {
    if ending == "\n" { text.into() } else { text.replace('\n', ending).into() }
}

/// How the first line ends, if it does.
pub fn first_ending(text: &str) -> Option<&'static str> {
    let at = memchr(b'\n', text.as_bytes())?;
    Some(if text[..at].ends_with('\r') { "\r\n" } else { "\n" })
}

/// A line without its line end.
pub fn chomp(line: &str) -> &str {
    line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))
}

/// Where the line that holds byte `at` starts.
pub fn line_start(text: &str, at: usize) -> usize {
    memrchr(b'\n', &text.as_bytes()[..at]).map_or(0, |found| found + 1)
}

/// Where the line after the one that holds byte `at` starts, or the end of the text.
pub fn next_line(text: &str, at: usize) -> usize {
    memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |found| at + found + 1)
}

/// Each line from byte `at` on, with its line end and its offset.
pub fn lines_from(text: &str, mut at: usize) -> impl Iterator<Item = (usize, &str)> {
    std::iter::from_fn(move || {
        let start = at;
        at = next_line(text, start);
        (start < at).then(|| (start, &text[start..at]))
    })
}

/// Appends the LF text `new`, which takes the place of the stored text `old`.
///
/// Lines that both start or both end with keep their stored line ends. The others end as the
/// first replaced line did, or failing that in `ending`.
pub fn push_replacement(out: &mut String, old: &str, new: &str, ending: &str) {
    let (old_head, new_head) = shared(old.split_inclusive('\n'), new.split_inclusive('\n'));
    let (old_rest, new_rest) = (&old[old_head..], &new[new_head..]);
    let (old_tail, new_tail) =
        shared(old_rest.split_inclusive('\n').rev(), new_rest.split_inclusive('\n').rev());
    let ending = first_ending(old_rest).or(first_ending(old)).unwrap_or(ending);
    out.push_str(&old[..old_head]);
    out.push_str(&from_lf(&new_rest[..new_rest.len() - new_tail], ending));
    out.push_str(&old_rest[old_rest.len() - old_tail..]);
}

/// The bytes that the leading equal lines take up on each side.
fn shared<'a>(
    old: impl Iterator<Item = &'a str>,
    new: impl Iterator<Item = &'a str>,
) -> (usize, usize) {
    old.zip(new)
        .take_while(|&(old, new)| {
            old == new || (old.ends_with('\n') && Some(chomp(old)) == new.strip_suffix('\n'))
        })
        .fold((0, 0), |sum, (old, new)| (sum.0 + old.len(), sum.1 + new.len()))
}

/// Turns rising byte offsets into 1-based line numbers, in one pass over the text.
pub struct LineCounter<'a> {
    text: &'a [u8],
    at: usize,
    line: u32,
}

impl<'a> LineCounter<'a> {
    /// Starts at the first line.
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), at: 0, line: 1 }
    }

    /// The line that holds byte `at`, which may not lie before the last one asked for.
    pub fn line_of(&mut self, at: usize) -> u32 {
        self.line += memchr_iter(b'\n', &self.text[self.at..at]).count() as u32;
        self.at = at;
        self.line
    }
}
