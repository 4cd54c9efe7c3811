//! One record, as read from its frame.

use std::ops::Deref;

use bytes::Bytes;
use cartographer_schemas::event::{Event, Summary};
use cartographer_schemas::ids::{Hash, Head, LogId, Seq, Signature};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::envelope::{Envelope, Rejection};
use super::frame::Shape;
use super::{Cursor, Defect, Kind, LogError, PartRef, Position, Role, signing};

/// A record whose frame is intact. Each part is checked against its digest when it is read.
#[derive(Clone, Debug)]
pub struct Record {
    frame: Bytes,
    shape: Shape,
    position: Position,
    envelope: Envelope,
    kind: Kind,
    event_offset: usize,
    parts: Vec<(u64, PartRef)>,
    hash: Hash,
    link: Hash,
}

impl Record {
    /// Reads the frame at the start of `bytes`, which lie at `position`.
    pub fn parse(mut bytes: Bytes, position: Position) -> Result<Self, LogError> {
        let damaged = |defect| LogError::DamagedAt { at: position, defect };
        let shape = Shape::check(&bytes).map_err(damaged)?;
        bytes.truncate(shape.len());
        let decoded = Envelope::decode(&bytes[shape.envelope()]).map_err(|why| match why {
            Rejection::Malformed => damaged(Defect::Malformed),
            Rejection::Unsupported(what) => LogError::Unsupported(what),
        })?;
        let parts = locate_parts(&bytes, shape, position, &decoded.parts);
        let parts = parts.filter(|_| matches!(shape.signature().len(), 0 | 64));
        let hash = signing::hash(&bytes[shape.envelope()]);
        Ok(Self {
            parts: parts.ok_or_else(|| damaged(Defect::Malformed))?,
            link: signing::link(hash, signature_of(&bytes, shape).as_ref()),
            frame: bytes,
            shape,
            position,
            envelope: decoded.envelope,
            kind: decoded.kind,
            event_offset: decoded.event_offset,
            hash,
        })
    }

    /// The sequence number.
    pub fn seq(&self) -> Seq {
        self.envelope.seq
    }

    /// The writer's clock, which may step back between records.
    pub fn at(&self) -> Timestamp {
        self.envelope.at
    }

    /// The kind, without decoding the event.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether the summary has effects, without decoding it.
    pub fn has_effects(&self) -> bool {
        self.envelope.has_effects
    }

    /// The hash of the envelope.
    pub fn hash(&self) -> Hash {
        self.hash
    }

    /// The link of the record before.
    pub fn prev(&self) -> Hash {
        self.envelope.prev
    }

    /// What the next record's `prev` must be.
    pub fn link(&self) -> Hash {
        self.link
    }

    /// The last record that the writer knew to be on disk.
    pub fn synced(&self) -> Seq {
        self.envelope.synced
    }

    /// The signature, if this record carries one.
    pub fn signature(&self) -> Option<Signature> {
        signature_of(&self.frame, self.shape)
    }

    /// Where the frame starts.
    pub fn position(&self) -> Position {
        self.position
    }

    /// Where the next frame starts, unless it opens a new segment.
    pub fn end(&self) -> Position {
        self.position.plus(self.frame.len())
    }

    /// The whole frame as stored.
    pub fn frame(&self) -> &[u8] {
        &self.frame
    }

    /// The envelope as stored.
    pub fn envelope_bytes(&self) -> &[u8] {
        &self.frame[self.shape.envelope()]
    }

    /// The event, or `None` for a kind from a later release.
    pub fn event(&self) -> Result<Option<Event>, LogError> {
        let known = self.kind != Kind::Unknown;
        known.then(|| self.decode(&self.envelope_bytes()[self.event_offset..])).transpose()
    }

    /// The summary; an empty one if the record has none.
    pub fn summary(&self) -> Result<Summary, LogError> {
        let Some(part) = self.find(Role::Summary) else { return Ok(Summary::default()) };
        let bytes = part.open(self.stored(part))?;
        self.decode(&bytes.ok_or_else(|| self.damaged(Defect::PartErased(part.index)))?)
    }

    /// A write's reason, unless it gave none or it was erased.
    pub fn reason(&self) -> Result<Option<String>, LogError> {
        let bytes = self.part_with_role(Role::Reason)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The first part with this role, unless there is none or it was erased.
    pub fn part_with_role(&self, role: Role) -> Result<Option<Bytes>, LogError> {
        self.find(role).map_or(Ok(None), |part| part.open(self.stored(part)))
    }

    /// The part that an effect names, or `None` if it was erased.
    pub fn part(&self, index: u32) -> Result<Option<Bytes>, LogError> {
        let part = self.part_ref(index)?;
        part.open(self.stored(&part))
    }

    /// Where the part that an effect names lies.
    pub fn part_ref(&self, index: u32) -> Result<PartRef, LogError> {
        let part = self.parts.get(index as usize).map(|&(_, part)| part);
        part.ok_or_else(|| self.damaged(Defect::Malformed))
    }

    /// Every part, with the number of its [`Role`].
    pub fn parts(&self) -> &[(u64, PartRef)] {
        &self.parts
    }

    /// The salt and encoded data of one of this record's parts.
    pub fn stored(&self, part: &PartRef) -> &[u8] {
        let start = (part.position.offset - self.position.offset) as usize;
        &self.frame[start..start + part.len as usize]
    }

    /// The record as its envelope alone tells of it.
    pub(super) fn without_parts(&self) -> Self {
        Self { parts: Vec::new(), ..self.clone() }
    }

    fn find(&self, role: Role) -> Option<&PartRef> {
        self.parts.iter().find(|(it, _)| *it == role as u64).map(|(_, part)| part)
    }

    fn decode<T: DeserializeOwned>(&self, cbor: &[u8]) -> Result<T, LogError> {
        ciborium::from_reader(cbor).map_err(|_| self.damaged(Defect::Malformed))
    }

    fn damaged(&self, defect: Defect) -> LogError {
        super::Damage { seq: self.seq(), defect }.into()
    }
}

fn signature_of(frame: &[u8], shape: Shape) -> Option<Signature> {
    frame[shape.signature()].try_into().ok().map(Signature)
}

/// Pairs the envelope's descriptors with the length-prefixed parts, which must fill their area.
fn locate_parts(
    frame: &[u8],
    shape: Shape,
    position: Position,
    descriptors: &[(u64, u64, Hash)],
) -> Option<Vec<(u64, PartRef)>> {
    let mut rest = &frame[shape.parts()];
    let mut parts = Vec::with_capacity(descriptors.len());
    for (&(role, encoding, digest), index) in descriptors.iter().zip(0..) {
        let (len, after) = rest.split_first_chunk()?;
        let len = u32::from_le_bytes(*len);
        let position = position.plus(shape.parts().end - after.len());
        rest = after.get(len as usize..)?;
        parts.push((role, PartRef { position, len, index, encoding, digest }));
    }
    rest.is_empty().then_some(parts)
}

/// A record that was reached by following the chain, so its log id is known.
#[derive(Clone, Debug)]
pub struct Chained {
    pub(super) record: Record,
    pub(super) log_id: LogId,
}

impl Chained {
    /// Checks that `record` comes next after the record with this head and link.
    pub(super) fn after(previous: Option<(&Head, Hash)>, record: Record) -> Result<Self, LogError> {
        let seq = previous.map_or(1, |(head, _)| head.seq + 1);
        let bad = |defect| super::Damage { seq, defect };
        if record.seq() != seq {
            return Err(bad(Defect::Misplaced(record.seq())).into());
        }
        if record.prev() != previous.map_or(signing::NO_LINK, |(_, link)| link) {
            return Err(bad(Defect::Unchained).into());
        }
        let event = if record.kind == Kind::Control { record.event()? } else { None };
        let log_id =
            event.as_ref().and_then(Event::new_log_id).or(previous.map(|(it, _)| it.log_id));
        let is_genesis = matches!(event, Some(Event::Genesis { .. }));
        let log_id = log_id.filter(|_| is_genesis == (seq == 1)).ok_or(bad(Defect::Malformed))?;
        Ok(Self { record, log_id })
    }

    /// The record's name in any log.
    pub fn head(&self) -> Head {
        Head { log_id: self.log_id, seq: self.seq(), hash: self.hash() }
    }

    /// What a follower stores to go on after this record.
    pub fn cursor(&self) -> Cursor {
        Cursor { head: self.head(), position: self.position() }
    }
}

impl Deref for Chained {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}
