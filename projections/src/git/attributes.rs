//! What git's attributes and configuration say about a file's content.

use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::HashMap;
use git2::{AttrCheckFlags, AttrValue, IndexEntry, IndexTime, Repository};
use memchr::memmem;

use super::GitError;
use super::store::Index;

const RULES_FILE: &str = ".gitattributes";

/// Rules out a `filter` attribute without opening the repository.
pub(super) struct FilterScreen<'a> {
    root: &'a Path,
    everywhere: bool,
    folders: HashMap<&'a Path, bool>,
}

impl<'a> FilterScreen<'a> {
    /// `shared` are the attributes files that apply to every path.
    pub fn new(root: &'a Path, mut shared: impl Iterator<Item = PathBuf>) -> Self {
        let everywhere = shared.any(|file| mentions_filter(&file));
        Self { root, everywhere, folders: HashMap::default() }
    }

    pub fn may_apply(&mut self, path: &'a str) -> bool {
        self.everywhere
            || Path::new(path).ancestors().skip(1).any(|folder| {
                let read = || mentions_filter(&self.root.join(folder).join(RULES_FILE));
                *self.folders.entry(folder).or_insert_with(read)
            })
    }
}

fn mentions_filter(file: &Path) -> bool {
    fs::read(file).is_ok_and(|rules| memmem::find(&rules, b"filter").is_some())
}

/// Git takes a `.gitattributes` that is missing on disk from the index. Handing libgit2 those
/// entries alone keeps it from loading all the others.
pub(super) fn use_rules_in(repository: &Repository, index: &Index) -> Result<(), GitError> {
    let mut rules = git2::Index::new_ext(repository.object_format())?;
    let never = IndexTime::new(0, 0);
    for (path, entry) in index.named(RULES_FILE) {
        rules.add(&IndexEntry {
            ctime: never,
            mtime: never,
            dev: 0,
            ino: 0,
            mode: entry.mode,
            uid: 0,
            gid: 0,
            file_size: 0,
            id: entry.id,
            flags: 0,
            flags_extended: 0,
            path: path.to_vec(),
        })?;
    }
    Ok(repository.set_index(&mut rules)?)
}

/// Fails with [`GitError::Off`] if git would run `path` through a filter, as git-crypt and LFS do.
pub(super) fn refuse_filter(repository: &Repository, path: &str) -> Result<(), GitError> {
    match attribute(repository, path, "filter")? {
        AttrValue::String(_) | AttrValue::Bytes(_) => Err(GitError::Off(format!(
            "{path:?} has a git `filter` attribute, which Cartographer cannot apply; commit by hand"
        ))),
        _ => Ok(()),
    }
}

/// The content as `git add` would store it. `stored_has_crlf` looks at the version in git.
pub(super) fn normalize_line_ends(
    repository: &Repository,
    path: &str,
    content: Bytes,
    stored_has_crlf: impl FnOnce() -> Result<bool, GitError>,
) -> Result<Bytes, GitError> {
    let convert = has_crlf(&content)
        && match text_rule(repository, path)? {
            Text::Never => false,
            Text::Always => true,
            Text::Auto => !looks_binary(&content) && !stored_has_crlf()?,
        };
    Ok(if convert { with_lf(&content).into() } else { content })
}

/// The content with each CRLF turned into LF.
pub(super) fn with_lf(content: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(content.len());
    let mut start = 0;
    for at in memmem::find_iter(content, b"\r\n") {
        converted.extend_from_slice(&content[start..at]);
        start = at + 1;
    }
    converted.extend_from_slice(&content[start..]);
    converted
}

pub(super) fn has_crlf(content: &[u8]) -> bool {
    memmem::find(content, b"\r\n").is_some()
}

/// When a file is stored with LF.
enum Text {
    Never,
    Always,
    Auto,
}

/// Follows `convert_attrs` in git's `convert.c`.
fn text_rule(repository: &Repository, path: &str) -> Result<Text, GitError> {
    for name in ["text", "crlf"] {
        match attribute(repository, path, name)? {
            AttrValue::False => return Ok(Text::Never),
            AttrValue::True | AttrValue::String("input") => return Ok(Text::Always),
            AttrValue::String("auto") => return Ok(Text::Auto),
            _ => {}
        }
    }
    if let AttrValue::String("lf" | "crlf") = attribute(repository, path, "eol")? {
        return Ok(Text::Always);
    }
    let config = repository.config()?;
    let input =
        || config.get_string("core.autocrlf").is_ok_and(|v| v.eq_ignore_ascii_case("input"));
    let converts = config.get_bool("core.autocrlf").unwrap_or_else(|_| input());
    Ok(if converts { Text::Auto } else { Text::Never })
}

/// Follows `convert_is_binary` there: a NUL, a lone CR, or many control characters.
fn looks_binary(content: &[u8]) -> bool {
    let content = content.strip_suffix(b"\x1a").unwrap_or(content);
    let (mut printable, mut control) = (0_usize, 0);
    for (at, byte) in content.iter().enumerate() {
        match byte {
            0 => return true,
            b'\r' if content.get(at + 1) != Some(&b'\n') => return true,
            b'\r' | b'\n' => {}
            0x08 | b'\t' | 0x0c | 0x1b => printable += 1,
            ..0x20 | 0x7f => control += 1,
            _ => printable += 1,
        }
    }
    printable / 128 < control
}

fn attribute<'r>(
    repository: &'r Repository,
    path: &str,
    name: &str,
) -> Result<AttrValue<'r>, GitError> {
    let value = repository.get_attr_bytes(Path::new(path), name, AttrCheckFlags::default())?;
    Ok(AttrValue::from_bytes(value))
}
