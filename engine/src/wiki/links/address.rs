//! Paths from the concept root, as links spell them. Nothing here knows which files exist.

use std::borrow::Cow;

use crate::text::LinkStyle;
use crate::wiki::ids::nfc;
use crate::wiki::{File, fold_case, folder_of, markdown_stem};

const EXTENSION_BYTES_MAX: usize = 10;

impl File {
    /// The folder that its relative links start from: from the concept root, with its final `/`.
    pub fn link_base(&self) -> Cow<'_, str> {
        if self.is_expanded() { format!("{}/", self.id).into() } else { folder_of(&self.id).into() }
    }

    /// Its path from the concept root, in NFC and without a page's `.md`.
    pub fn address(&self) -> Cow<'_, str> {
        if self.is_expanded() { format!("{}/index", self.id).into() } else { self.id().into() }
    }

    /// The other names that its frontmatter gives it.
    pub fn aliases(&self) -> impl Iterator<Item = &str> {
        let fields = self.fields();
        fields.values("aliases").chain(fields.values("alias")).map(str::trim)
    }
}

/// Whether a target says by itself where it starts: at the root, or at the linking page.
pub fn is_anchored(target: &str) -> bool {
    matches!(target.split('/').next(), Some("" | "." | ".."))
}

/// Whether a target is read from the linking page's folder, and not from the concept root.
pub fn is_relative(style: LinkStyle, target: &str) -> bool {
    !target.starts_with('/') && (style == LinkStyle::Markdown || is_anchored(target))
}

/// The path from the concept root that a target spells, in NFC and without outer slashes.
/// `None` if it leaves the root.
pub fn locate<'a>(from: &File, style: LinkStyle, target: &'a str) -> Option<Cow<'a, str>> {
    let is_relative = is_relative(style, target);
    if !is_relative && target.split('/').all(|segment| !matches!(segment, "" | "." | "..")) {
        return Some(nfc(target));
    }
    let base = if is_relative { from.link_base() } else { "".into() };
    let mut path = String::with_capacity(base.len() + target.len());
    path.push_str(base.trim_end_matches('/'));
    for segment in nfc(target).split('/') {
        match segment {
            "" | "." => {}
            ".." if path.is_empty() => return None,
            ".." => path.truncate(path.rfind('/').unwrap_or(0)),
            _ if path.is_empty() => path.push_str(segment),
            _ => path.extend(["/", segment]),
        }
    }
    Some(path.into())
}

/// A path without the ending that marks a page: `.md`, or the `.html` that a site gives it.
pub fn page_stem(path: &str) -> Option<&str> {
    markdown_stem(path).or_else(|| path.strip_suffix(".html"))
}

/// What follows the last `/`.
pub fn last_segment(path: &str) -> &str {
    &path[folder_of(path).len()..]
}

/// Whether the last name ends like `data.csv`, and not like `v1.2` or `Dr. Who`.
pub fn has_extension(path: &str) -> bool {
    last_segment(path).rsplit_once('.').is_some_and(|(_, end)| {
        end.len() <= EXTENSION_BYTES_MAX
            && end.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && end.bytes().any(|byte| byte.is_ascii_alphabetic())
    })
}

/// Whether two names differ by case or Unicode form at most.
pub fn is_alike(one: &str, other: &str) -> bool {
    if one.is_ascii() && other.is_ascii() {
        one.eq_ignore_ascii_case(other)
    } else {
        fold_case(one) == fold_case(other)
    }
}

/// As many of the last segments of `path` as `model` has, or all of them.
pub fn tail_like<'a>(path: &'a str, model: &str) -> &'a str {
    let cut = path.rmatch_indices('/').nth(model.matches('/').count());
    cut.map_or(path, |(slash, _)| &path[slash + 1..])
}
