//! The hashes that `if_match` compares.
//!
//! They follow what a page says rather than how it is stored: line ends, trailing blanks, a BOM,
//! key order, quoting and the `timestamp` key make no difference.

use blake3::Hasher;
use cartographer_schemas::ids::Hash;

use super::{Document, Frontmatter, Node};

/// Hashes a page. With `None`, the text of a block that does not parse stands in for its values.
pub fn content_hash(document: &Document, frontmatter: Option<&Frontmatter>) -> Hash {
    let mut head = Vec::with_capacity(512);
    match (frontmatter, document.block()) {
        (Some(frontmatter), _) => {
            encode_map(&mut head, frontmatter.entries().filter(|(key, _)| *key != "timestamp"));
        }
        (None, Some((_, yaml))) => encode_text(&mut head, b'!', &without_trailing_blanks(yaml)),
        (None, None) => encode_map(&mut head, std::iter::empty()),
    }
    // The body goes first because BLAKE3 is fastest on input that starts at a chunk boundary.
    let mut hasher = Hasher::new_derive_key("cartographer page content 1");
    hasher.update(without_trailing_blanks(document.stored_body()).as_bytes());
    hasher.update(&head).update(&(head.len() as u64).to_le_bytes());
    Hash(hasher.finalize().into())
}

/// Hashes the text of one section.
pub fn section_hash(text: &str) -> Hash {
    let text = without_trailing_blanks(text);
    Hash(blake3::derive_key("cartographer section content 1", text.as_bytes()))
}

/// Drops the blanks and CR at the end of each line, and the empty lines at the end of the text.
fn without_trailing_blanks(text: &str) -> std::borrow::Cow<'_, str> {
    const TRAILING: [char; 3] = [' ', '\t', '\r'];
    let text = text.trim_end_matches([' ', '\t', '\r', '\n']);
    let (mut kept, mut copied) = (String::new(), 0);
    for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
        if text[..end].ends_with(TRAILING) {
            kept.reserve(text.len() - copied);
            kept.push_str(text[copied..end].trim_end_matches(TRAILING));
            copied = end;
        }
    }
    if copied == 0 { text.into() } else { (kept + &text[copied..]).into() }
}

fn encode_node(out: &mut Vec<u8>, node: &Node) {
    match node {
        Node::Null => out.push(b'~'),
        Node::Scalar { text, is_string: true } => encode_text(out, b'"', text),
        Node::Scalar { text, is_string: false } => encode_text(out, b'=', text),
        Node::List(items) => {
            out.push(b'[');
            items.iter().for_each(|item| encode_node(out, item));
            out.push(b']');
        }
        Node::Map(entries) => encode_map(out, entries.iter().map(|(key, node)| (&**key, node))),
    }
}

fn encode_map<'a>(out: &mut Vec<u8>, entries: impl Iterator<Item = (&'a str, &'a Node)>) {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_unstable_by_key(|&(key, _)| key);
    out.push(b'{');
    for (key, node) in entries {
        encode_text(out, b':', key);
        encode_node(out, node);
    }
    out.push(b'}');
}

/// Ends the text with a byte that UTF-8 never holds.
fn encode_text(out: &mut Vec<u8>, kind: u8, text: &str) {
    out.push(kind);
    out.extend_from_slice(text.as_bytes());
    out.push(0xff);
}
