//! The places in a page that a link's fragment can name.
//!
//! GitHub, Obsidian and Hugo each derive anchors from headings in their own way. Comparing only
//! letters and digits satisfies them all, at the price of missing a wrong hyphen.

use foldhash::HashMap;
use memchr::{memchr_iter, memmem};
use unicode_normalization::UnicodeNormalization;

/// Folds a heading, an id or a fragment to its lowercase letters and digits, in NFC.
pub fn anchor_key(text: &str) -> String {
    if text.is_ascii() {
        let mut key = text.to_ascii_lowercase();
        key.retain(|c| c.is_ascii_alphanumeric());
        return key;
    }
    // Sigma has two lowercase forms, and slug makers disagree on which ends a word.
    let lowercase = text.nfc().flat_map(char::to_lowercase).map(|c| if c == 'ς' { 'σ' } else { c });
    lowercase.filter(|c| c.is_alphanumeric()).collect()
}

/// Whether `fragment` leads somewhere in a page with these anchors, which are sorted.
///
/// Beside the anchors, that is true of Obsidian's `Heading#Subheading` and of what browsers and
/// forges provide for every page: `top`, `L12` and `:~:text=`.
pub fn has_anchor(anchors: &[impl AsRef<str>], fragment: &str) -> bool {
    let is_known = |name: &str| {
        let key = anchor_key(name);
        key.is_empty() || anchors.binary_search_by(|anchor| anchor.as_ref().cmp(&key)).is_ok()
    };
    let is_line = |name: &str| name.strip_prefix('L').is_some_and(|n| n.parse::<u32>().is_ok());
    let fragment = fragment.split_once(":~:").map_or(fragment, |(before, _)| before);
    is_known(fragment)
        || fragment.split('#').all(is_known)
        || fragment.eq_ignore_ascii_case("top")
        || fragment.split('-').all(is_line)
}

/// Collects a page's anchors.
#[derive(Default)]
pub struct Anchors {
    headings: Vec<String>,
    ids: Vec<String>,
}

impl Anchors {
    /// Adds a heading, given as plain text.
    pub fn heading(&mut self, title: &str) {
        self.headings.push(anchor_key(title));
    }

    /// Adds an anchor that is named outright.
    pub fn id(&mut self, id: &str) {
        self.ids.push(anchor_key(id));
    }

    /// Adds the `id` and `name` attributes in a piece of HTML.
    pub fn html(&mut self, html: &str) {
        for at in memchr_iter(b'=', html.as_bytes()) {
            let before = html[..at].trim_ascii_end();
            let name = &before[before.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len()..];
            if name.eq_ignore_ascii_case("id") || name.eq_ignore_ascii_case("name") {
                let value = html[at + 1..].trim_ascii_start();
                let id = match value.strip_prefix(['"', '\'']) {
                    Some(quoted) => quoted.split(&value[..1]).next(),
                    None => value.split([' ', '\t', '\n', '>', '=']).next(),
                };
                self.id(id.unwrap_or_default());
            }
        }
    }

    /// Adds the `{#id}` attributes and the `^id` marks at the ends of lines.
    pub fn marks(&mut self, body: &str) {
        let word_at = |at: usize| {
            let rest =
                body[at..].trim_start_matches(|c: char| c.is_alphanumeric() || "-_.:".contains(c));
            (&body[at..body.len() - rest.len()], rest)
        };
        for opener in ["{#", "{ #", "{: #"] {
            for at in memmem::find_iter(body.as_bytes(), opener) {
                self.id(word_at(at + opener.len()).0);
            }
        }
        for at in memchr_iter(b'^', body.as_bytes()) {
            let (id, rest) = word_at(at + 1);
            if matches!(
                rest.trim_start_matches([' ', '\t']).bytes().next(),
                None | Some(b'\r' | b'\n')
            ) {
                self.id(id);
            }
        }
    }

    /// The distinct keys, sorted. As on GitHub, a heading's repeats are numbered from 1.
    pub fn finish(mut self) -> Vec<String> {
        let mut repeats: HashMap<&str, usize> = HashMap::default();
        for key in &self.headings {
            let count = repeats.entry(key).and_modify(|count| *count += 1).or_default();
            if *count > 0 {
                self.ids.push(format!("{key}{count}"));
            }
        }
        self.ids.append(&mut self.headings);
        self.ids.retain(|key| !key.is_empty());
        self.ids.sort_unstable();
        self.ids.dedup();
        self.ids
    }
}

/// A heading's text without a closing `{#id}`.
pub fn without_attributes(title: &str) -> &str {
    let title = title.trim();
    match title.strip_suffix('}').and_then(|title| title.rsplit_once('{')) {
        Some((text, inside)) if inside.trim_start_matches([':', ' ']).starts_with(['#', '.']) => {
            text.trim_end()
        }
        _ => title,
    }
}
