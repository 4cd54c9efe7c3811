//! The envelope: `[version, seq, at, prev, synced, critical, parts, {kind: fields}]` in CBOR.
//!
//! Checking the chain needs everything but the fields, so they are decoded only on demand.

use cartographer_schemas::event::Event;
use cartographer_schemas::ids::{Hash, Seq};
use ciborium_ll::{Decoder, Header};
use jiff::Timestamp;

use super::Part;

const VERSION: u64 = 1;
/// Marks a record whose summary has effects, which no reader may skip.
const EFFECTS: &str = "effects";

/// A record's kind, as far as it can be told without decoding its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// [`Event::Attempt`].
    Attempt,
    /// [`Event::Completion`].
    Completion,
    /// [`Event::Change`].
    Change,
    /// An event about the log itself.
    Control,
    /// A kind from a later release.
    Unknown,
}

impl Kind {
    fn named(name: &[u8]) -> Self {
        match name {
            b"attempt" => Self::Attempt,
            b"completion" => Self::Completion,
            b"change" => Self::Change,
            b"genesis" | b"start" | b"stop" | b"recovery" | b"key" | b"fork" | b"break"
            | b"acknowledgement" | b"redaction" | b"gap" | b"failed_logins" => Self::Control,
            _ => Self::Unknown,
        }
    }
}

/// The fields that every envelope has.
#[derive(Clone, Debug)]
pub struct Envelope {
    pub seq: Seq,
    pub at: Timestamp,
    pub prev: Hash,
    pub synced: Seq,
    pub has_effects: bool,
}

/// An envelope as read back.
#[derive(Clone, Debug)]
pub struct Decoded {
    pub envelope: Envelope,
    pub kind: Kind,
    /// Each part's role, encoding and digest.
    pub parts: Vec<(u64, u64, Hash)>,
    /// Where the event starts in the envelope's bytes.
    pub event_offset: usize,
}

/// Why bytes are not an envelope that this release can use.
pub enum Rejection {
    Malformed,
    Unsupported(String),
}

impl Envelope {
    pub fn encode(&self, parts: &[Part], event: &Event) -> Vec<u8> {
        let critical: &[&str] = if self.has_effects { &[EFFECTS] } else { &[] };
        let parts: Vec<_> =
            parts.iter().map(|it| (it.role as u64, it.encoding, it.digest)).collect();
        let at = self.at.as_microsecond().max(0);
        to_cbor(&(VERSION, self.seq, at, self.prev, self.synced, critical, parts, event))
    }

    pub fn decode(bytes: &[u8]) -> Result<Decoded, Rejection> {
        let mut items = Items(bytes);
        items.array()?;
        let version = items.uint()?;
        if version != VERSION {
            return Err(Rejection::Unsupported(format!("format version {version}")));
        }
        let (seq, at, prev, synced) = (items.uint()?, items.time()?, items.hash()?, items.uint()?);
        let mut has_effects = false;
        for _ in 0..items.array()? {
            match items.string()? {
                name if name == EFFECTS.as_bytes() => has_effects = true,
                name => {
                    let name = String::from_utf8_lossy(name);
                    return Err(Rejection::Unsupported(format!("the feature {name:?}")));
                }
            }
        }
        let parts = (0..items.array()?).map(|_| items.part()).collect::<Result<_, _>>()?;
        let event_offset = bytes.len() - items.0.len();
        let Header::Map(Some(1)) = items.header()? else { return Err(Rejection::Malformed) };
        let kind = Kind::named(items.string()?);
        Ok(Decoded {
            envelope: Self { seq, at, prev, synced, has_effects },
            kind,
            parts,
            event_offset,
        })
    }
}

pub fn to_cbor(value: &impl serde::Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(384);
    ciborium::into_writer(value, &mut bytes).expect("our types encode, and a Vec takes any write");
    bytes
}

/// The CBOR items still to be read.
struct Items<'a>(&'a [u8]);

impl<'a> Items<'a> {
    fn header(&mut self) -> Result<Header, Rejection> {
        Decoder::from(&mut self.0).pull().map_err(|_| Rejection::Malformed)
    }

    fn uint(&mut self) -> Result<u64, Rejection> {
        let Header::Positive(value) = self.header()? else { return Err(Rejection::Malformed) };
        Ok(value)
    }

    fn array(&mut self) -> Result<usize, Rejection> {
        let Header::Array(Some(len)) = self.header()? else { return Err(Rejection::Malformed) };
        Ok(len)
    }

    fn string(&mut self) -> Result<&'a [u8], Rejection> {
        let (Header::Text(Some(len)) | Header::Bytes(Some(len))) = self.header()? else {
            return Err(Rejection::Malformed);
        };
        self.0.split_off(..len).ok_or(Rejection::Malformed)
    }

    fn hash(&mut self) -> Result<Hash, Rejection> {
        self.string()?.try_into().map(Hash).map_err(|_| Rejection::Malformed)
    }

    fn time(&mut self) -> Result<Timestamp, Rejection> {
        let micros = i64::try_from(self.uint()?).ok();
        micros.and_then(|it| Timestamp::from_microsecond(it).ok()).ok_or(Rejection::Malformed)
    }

    fn part(&mut self) -> Result<(u64, u64, Hash), Rejection> {
        let 3 = self.array()? else { return Err(Rejection::Malformed) };
        Ok((self.uint()?, self.uint()?, self.hash()?))
    }
}
