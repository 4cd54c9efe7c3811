//! The bytes of lines: escapes, hashes and signatures.
//!
//! ```text
//! hash = hex(SHA-256(the hash input as compact JSON))
//! sig  = hex(Ed25519(the 64 characters of hash))
//! ```
//!
//! Beyond what JSON demands, strings escape `<`, `>`, `&`, U+2028 and U+2029.

use std::io::{self, BufRead, BufReader, Read, Write};

use cartographer_schemas::audit::{Checkpoint, LINE_VERSION, Line, OldLine};
use cartographer_schemas::ids::Signature;
use ed25519_dalek::{Signer, SigningKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Flaw;

const READ_BYTES: usize = 64 << 10;

struct HtmlSafe;

impl serde_json::ser::Formatter for HtmlSafe {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        let mut written = 0;
        for (at, char) in fragment.char_indices() {
            if matches!(char, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
                write!(writer, "{}\\u{:04x}", &fragment[written..at], u32::from(char))?;
                written = at + char.len_utf8();
            }
        }
        writer.write_all(&fragment.as_bytes()[written..])
    }
}

/// Compact JSON with the format's escapes.
pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(1 << 10);
    let mut serializer = serde_json::Serializer::with_formatter(&mut json, HtmlSafe);
    value.serialize(&mut serializer).expect("the audit types have string keys");
    json
}

/// Signs `message` as it is, without hashing it first.
pub fn sign(key: &SigningKey, message: &[u8]) -> Signature {
    Signature(key.sign(message).to_bytes())
}

/// Fills in the line's hash and signature.
pub fn seal(line: &mut Line, key: &SigningKey) {
    let input = to_json(&line.hash_input());
    line.hash = hash(&input);
    line.sig = Some(sign(key, line.hash.as_bytes()));
}

fn hash(input: &[u8]) -> String {
    hex::encode(Sha256::digest(input))
}

/// Whether the text holds no line.
pub fn is_blank(text: &[u8]) -> bool {
    text.trim_ascii().is_empty()
}

/// The lines that are not blank, each with its number.
pub fn lines(source: impl Read) -> impl Iterator<Item = io::Result<(u64, Vec<u8>)>> {
    let lines = BufReader::with_capacity(READ_BYTES, source).split(b'\n');
    let numbered = lines.zip(1..).map(|(text, number)| Ok((number, text?)));
    numbered.filter(|line| !line.as_ref().is_ok_and(|(_, text)| is_blank(text)))
}

/// Parses a JSON object. Serde alone would also take an array of the fields.
pub fn from_json<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Result<T, Flaw> {
    if !text.trim_ascii_start().starts_with(b"{") {
        return Err(Flaw::Malformed("expected a JSON object".into()));
    }
    serde_json::from_slice(text).map_err(|error| {
        let reason = error.to_string().replace(" at line 1 column ", " at column ");
        Flaw::Malformed(reason.replace(char::is_control, "\u{fffd}"))
    })
}

/// A line of either format, as read from a file.
pub enum Stored {
    /// The format that is written.
    Current(Box<Line>),
    /// The format without a `version`.
    Old(Box<OldLine>),
}

/// The fields that both formats have.
pub struct Link<'a> {
    pub timestamp: &'a str,
    pub prev_hash: &'a str,
    pub hash: &'a str,
    pub sig: Option<&'a Signature>,
}

impl Stored {
    /// Refuses unknown and repeated keys, which the hash would not cover.
    pub fn parse(text: &[u8]) -> Result<Self, Flaw> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<u32>,
        }

        let line = from_json::<Box<Line>>(text);
        let version = match &line {
            Ok(line) => Some(line.version),
            Err(_) => from_json::<Versioned>(text)?.version,
        };
        match version {
            Some(LINE_VERSION) => line.map(Self::Current),
            Some(other) => Err(Flaw::Version(other)),
            None => from_json(text).map(Self::Old),
        }
    }

    /// The line's place in the chain.
    pub fn link(&self) -> Link<'_> {
        let (timestamp, prev_hash, hash, sig) = match self {
            Self::Current(it) => (&it.timestamp, &it.prev_hash, &it.hash, &it.sig),
            Self::Old(it) => (&it.timestamp, &it.prev_hash, &it.hash, &it.sig),
        };
        Link { timestamp, prev_hash, hash, sig: sig.as_ref() }
    }

    /// Whether the line matches its hash.
    pub fn is_intact(&self) -> bool {
        match self {
            Self::Current(line) => line.hash == hash(&to_json(&line.hash_input())),
            Self::Old(line) => line.hash == hash(line.hash_input().as_bytes()),
        }
    }
}

impl Link<'_> {
    /// Makes this the last line that `checkpoint` describes.
    pub fn add_to(&self, checkpoint: &mut Checkpoint) {
        if checkpoint.count == 0 {
            self.timestamp.clone_into(&mut checkpoint.start);
            self.prev_hash.clone_into(&mut checkpoint.prev_hash);
            self.hash.clone_into(&mut checkpoint.first_hash);
        }
        self.timestamp.clone_into(&mut checkpoint.end);
        self.hash.clone_into(&mut checkpoint.last_hash);
        checkpoint.count += 1;
    }
}
