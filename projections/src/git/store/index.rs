//! The index, as `gitformat-index(5)` describes it. Entries that are not ours are copied as bytes.
//!
//! Optional extensions are dropped. They describe the old entries, and git makes them again.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use git2::{ObjectFormat, Oid, Repository};

use super::objects::digest;
use super::{Entry, if_present};
use crate::git::GitError;

const SIGNATURE: &[u8] = b"DIRC";
/// An entry opens with ten numbers, mostly stat data. These are the offsets of three of them.
const STAT_BYTES: usize = 40;
const MTIME: usize = 8;
const MODE: usize = 24;
const SIZE: usize = 36;
/// Bits of the flags that follow the id.
const EXTENDED: u16 = 0x4000;
const NAME_LENGTH: u16 = 0x0fff;

/// The entries of an index, sorted by path.
pub struct Index {
    format: ObjectFormat,
    id_bytes: usize,
    /// Each entry's fixed fields, followed by its whole path.
    data: Vec<u8>,
    spans: Vec<Span>,
    /// The second in which the file was written.
    written: i64,
}

#[derive(Clone, Copy)]
struct Span {
    start: usize,
    path: usize,
    end: usize,
}

impl Index {
    pub fn empty(repository: &Repository) -> Self {
        let format = repository.object_format();
        let id_bytes = digest(format, &[]).len();
        Self { format, id_bytes, data: Vec::new(), spans: Vec::new(), written: 0 }
    }

    pub fn read(repository: &Repository) -> Result<Self, GitError> {
        let mut index = Self::empty(repository);
        if let Some(mut file) = if_present(File::open(repository.path().join("index")))? {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            index.written = file.metadata()?.mtime();
            index.parse(&bytes).ok_or(GitError::UnreadableIndex)?;
        }
        Ok(index)
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn get(&self, path: &str) -> Option<Entry> {
        self.entry(*self.spans[self.exactly(path)].first()?)
    }

    /// The entries with this file name, in any folder.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a [u8], Entry)> {
        self.spans.iter().filter_map(|&span| {
            let folder = self.path(span).strip_suffix(name.as_bytes())?;
            let is_whole_name = folder.last().is_none_or(|&byte| byte == b'/');
            Some((self.path(span), self.entry(span).filter(|_| is_whole_name)?))
        })
    }

    /// The file's content with these changes, which are sorted by path.
    pub fn encode_with(&self, changes: &[(&str, Option<Entry>)]) -> Vec<u8> {
        let kept = self.spans.iter().zip(self.displaced_by(changes)).filter(|(_, gone)| !gone);
        let mut added = changes.iter().filter_map(|&(path, entry)| Some((path, entry?))).peekable();
        let mut out = Encoder::new(self.data.len());
        for (&span, _) in kept {
            let path = self.path(span);
            while let Some((new, entry)) = added.next_if(|(new, _)| new.as_bytes() < path) {
                out.push_new(new, entry);
            }
            let fields = &self.data[span.start..span.path];
            let start = out.push(fields, path);
            out.is_extended |= fields.len() > self.id().end + 2;
            // Git distrusts the stat data of a file as new as the index. A newer index would end
            // that doubt and hide an edit made in the same second, so git zeroes the size.
            if number(&fields[MTIME..]).is_some_and(|mtime| i64::from(mtime) >= self.written) {
                out.bytes[start + SIZE..start + STAT_BYTES].fill(0);
            }
        }
        added.for_each(|(path, entry)| out.push_new(path, entry));
        out.finish(self.format)
    }

    /// For each entry, whether a change replaces it, or puts a file or folder in its way.
    fn displaced_by(&self, changes: &[(&str, Option<Entry>)]) -> Vec<bool> {
        let mut displaced = vec![false; self.spans.len()];
        for &(path, entry) in changes {
            displaced[self.exactly(path)].fill(true);
            if entry.is_some() {
                // `0` is the byte after `/`.
                let [first, end] = ['/', '0'].map(|next| self.first_from(&format!("{path}{next}")));
                displaced[first..end].fill(true);
                for (slash, _) in path.match_indices('/') {
                    displaced[self.exactly(&path[..slash])].fill(true);
                }
            }
        }
        displaced
    }

    /// A path in conflict has several entries.
    fn exactly(&self, path: &str) -> Range<usize> {
        let first = self.first_from(path);
        let same = self.spans[first..].iter().take_while(|&&it| self.path(it) == path.as_bytes());
        first..first + same.count()
    }

    fn first_from(&self, path: &str) -> usize {
        self.spans.partition_point(|&span| self.path(span) < path.as_bytes())
    }

    fn path(&self, span: Span) -> &[u8] {
        &self.data[span.path..span.end]
    }

    fn id(&self) -> Range<usize> {
        STAT_BYTES..STAT_BYTES + self.id_bytes
    }

    fn entry(&self, span: Span) -> Option<Entry> {
        let fields = &self.data[span.start..];
        Some(Entry {
            id: Oid::from_bytes(&fields[self.id()]).ok()?,
            mode: number(&fields[MODE..])?,
        })
    }

    fn parse(&mut self, file: &[u8]) -> Option<()> {
        let mut rest = file[..file.len().checked_sub(self.id_bytes)?].strip_prefix(SIGNATURE)?;
        let version = number(rest.split_off(..4)?).filter(|version| (2..=4).contains(version))?;
        self.data.reserve(file.len());
        for _ in 0..number(rest.split_off(..4)?)? {
            self.parse_entry(&mut rest, version)?;
        }
        while !rest.is_empty() {
            // A lowercase name, as in a split or sparse index, means that it cannot be dropped.
            rest.split_off(..4).filter(|name| name[0].is_ascii_uppercase())?;
            let bytes = number(rest.split_off(..4)?)?;
            rest.split_off(..bytes as usize)?;
        }
        self.spans.is_sorted_by_key(|&span| self.path(span)).then_some(())
    }

    fn parse_entry(&mut self, rest: &mut &[u8], version: u32) -> Option<()> {
        let flags = u16::from_be_bytes(*rest.get(self.id().end..)?.first_chunk()?);
        let fields = rest.split_off(..self.id().end + if flags & EXTENDED == 0 { 2 } else { 4 })?;
        let start = self.data.len();
        self.data.extend_from_slice(fields);
        if version == 4 {
            let previous = self.spans.last().map_or(0..0, |span| span.path..span.end);
            let shared = previous.len().checked_sub(parse_distance(rest)?)?;
            self.data.extend_from_within(previous.start..previous.start + shared);
        }
        let name = rest.split_off(..memchr::memchr(0, rest)?)?;
        rest.split_off(..if version == 4 { 1 } else { padding(fields, name) })?;
        self.data.extend_from_slice(name);
        self.spans.push(Span { start, path: start + fields.len(), end: self.data.len() });
        Some(())
    }
}

struct Encoder {
    bytes: Vec<u8>,
    entries: u32,
    is_extended: bool,
}

impl Encoder {
    fn new(capacity: usize) -> Self {
        let mut bytes = Vec::with_capacity(capacity + capacity / 8);
        bytes.extend([SIGNATURE, &[0; 8]].concat());
        Self { bytes, entries: 0, is_extended: false }
    }

    /// Returns where the entry starts.
    fn push(&mut self, fields: &[u8], path: &[u8]) -> usize {
        let start = self.bytes.len();
        for piece in [fields, path, &[0; 8][..padding(fields, path)]] {
            self.bytes.extend_from_slice(piece);
        }
        self.entries += 1;
        start
    }

    /// The entry gets no stat data, because the file may have changed again: git will read it.
    fn push_new(&mut self, path: &str, entry: Entry) {
        let mut stat = [0; STAT_BYTES];
        stat[MODE..MODE + 4].copy_from_slice(&entry.mode.to_be_bytes());
        let flags = path.len().min(NAME_LENGTH.into()) as u16;
        self.push(&[&stat, entry.id.as_bytes(), &flags.to_be_bytes()].concat(), path.as_bytes());
    }

    fn finish(mut self, format: ObjectFormat) -> Vec<u8> {
        self.bytes[7] = if self.is_extended { 3 } else { 2 };
        self.bytes[8..12].copy_from_slice(&self.entries.to_be_bytes());
        self.bytes.extend(digest(format, &[&self.bytes]));
        self.bytes
    }
}

fn number(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_be_bytes)
}

/// One to eight NULs end an entry on a multiple of eight.
fn padding(fields: &[u8], path: &[u8]) -> usize {
    8 - (fields.len() + path.len()) % 8
}

/// Seven bits a byte, highest first, with each higher group stored less one.
fn parse_distance(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *rest.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
