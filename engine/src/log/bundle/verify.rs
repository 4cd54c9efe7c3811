//! Checks a bundle as it streams by.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Read;

use cartographer_schemas::bundle::{FORMAT, Header};
use cartographer_schemas::event::Event;
use cartographer_schemas::ids::{Head, Seq, Signature};
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::entry::{self, Renderer};
use super::strict::Strict;
use super::{Flaw, header_message};
use crate::log::{Chain, Chained, Damage, Defect, Kind, Record, signing};
use crate::wiki::time::When;

/// What a good bundle proves, to whoever trusts its keys.
pub struct Proof {
    /// What it claims.
    pub header: Header,
    /// The log's keys and breaks, up to the last record.
    pub chain: Chain,
    /// How many operations it shows.
    pub selected: u64,
}

/// Checks everything but whose keys they are. The run must hold `checkpoint`.
pub fn verify(json: impl Read, checkpoint: Option<Head>) -> Result<Proof, Flaw> {
    let mut reader = serde_json::Deserializer::from_reader(json);
    let mut flaw = None;
    let proof = reader.deserialize_map(Document { checkpoint, flaw: &mut flaw });
    let proof = proof.and_then(|proof| reader.end().map(|()| proof));
    proof.map_err(|error| flaw.unwrap_or_else(|| Flaw::Malformed(error.to_string())))
}

struct Walk {
    header: Header,
    checkpoint: Option<Head>,
    renderer: Renderer,
    chain: Option<Chain>,
    previous: Option<Chained>,
    /// How many of the header's `earlier` records have come.
    earlier: usize,
    /// Erased parts that no redaction has listed yet.
    unexplained: BTreeSet<(Seq, u32)>,
}

impl Walk {
    fn new(shown: &Value, signature: &Signature, checkpoint: Option<Head>) -> Result<Self, Flaw> {
        let header = Header::deserialize(shown).map_err(|it| Flaw::Malformed(it.to_string()))?;
        if !signing::verify_bytes(&header.public_key, &header_message(shown), signature) {
            return Err(Flaw::Header);
        }
        if header.format != FORMAT || json!(header) != *shown {
            return Err(Flaw::Malformed("its header is of another format".to_owned()));
        }
        if let Some(head) =
            checkpoint.filter(|it| !(header.first..=header.head.seq).contains(&it.seq))
        {
            return Err(Flaw::Unanchored(head.seq));
        }
        let (renderer, unexplained) = (Renderer::new(&header)?, BTreeSet::new());
        Ok(Self {
            header,
            checkpoint,
            renderer,
            chain: None,
            previous: None,
            earlier: 0,
            unexplained,
        })
    }

    fn take(&mut self, entry: &Value) -> Result<(), Flaw> {
        let reached = self.previous.as_ref().map_or(0, |it| it.seq());
        let malformed = || Damage { seq: reached.saturating_add(1), defect: Defect::Malformed };
        let record = self.place(entry::record_of(entry).ok_or_else(malformed)?, reached)?;
        let event = record.event()?;
        self.follow(&record, event.as_ref())?;
        if let Some(Event::Completion(done)) = &event
            && let Some(attempt) = self.renderer.attempts.get_mut(&done.attempt)
        {
            let shown = entry::assemble(attempt.envelope_bytes(), None, &entry["attempt_parts"]);
            *attempt = shown.ok_or_else(malformed)?;
        }
        let expected = self.renderer.render(&record)?;
        if expected != *entry {
            let count = |entry: &Value, key| entry[key].as_array().map_or(0, Vec::len);
            let lacks = |key| count(entry, key) < count(&expected, key);
            let flaw = if lacks("parts") || lacks("attempt_parts") {
                Flaw::LeftOut
            } else {
                Flaw::Misrepresented
            };
            return Err(flaw(record.seq()));
        }
        self.unexplained.extend(&self.renderer.erased);
        if let Some(Event::Redaction { parts, .. }) = &event {
            parts.iter().for_each(|part| _ = self.unexplained.remove(part));
        }
        self.previous = Some(record);
        Ok(())
    }

    /// Checks that a record belongs here. Only up to the start of the run may some be skipped.
    fn place(&mut self, record: Record, reached: Seq) -> Result<Chained, Flaw> {
        let (seq, first) = (record.seq(), self.header.first);
        let is_in_place = match self.header.earlier.get(self.earlier) {
            Some(hash) => {
                self.earlier += 1;
                *hash == record.hash() && reached < seq && seq < first
            }
            None if reached < first => {
                let is_before = |since: When| since.compare(seq, record.at()).is_lt();
                seq == first && (first == 1 || self.renderer.filter.since.is_some_and(is_before))
            }
            None => reached < self.header.head.seq,
        };
        if !is_in_place {
            return Err(Flaw::Range);
        }
        match &self.previous {
            Some(previous) if reached < first && seq - reached > 1 => {
                let log_id = record.event()?.as_ref().and_then(Event::new_log_id);
                Ok(Chained { log_id: log_id.unwrap_or(previous.log_id), record })
            }
            Some(previous) => {
                Ok(Chained::after(Some((&previous.head(), previous.link())), record)?)
            }
            None => Ok(Chained::after(None, record)?),
        }
    }

    /// Moves the chain past a record. A signature that no later one covers is checked at once.
    fn follow(&mut self, record: &Chained, event: Option<&Event>) -> Result<(), Flaw> {
        let (seq, first) = (record.seq(), self.header.first);
        if self.checkpoint.is_some_and(|head| head.seq == seq && head != record.head()) {
            return Err(Damage { seq, defect: Defect::Replaced }.into());
        }
        let changes_key = matches!(event, Some(Event::Key { .. } | Event::Break { .. }));
        if let (true, Some(chain), Some(previous)) = (changes_key, &self.chain, &self.previous) {
            chain.check_signature(previous)?;
        }
        Chain::advance(&mut self.chain, record)?;
        let is_checked =
            record.kind() == Kind::Control || seq < first || seq == self.header.head.seq;
        Ok(self
            .chain
            .iter()
            .filter(|_| is_checked)
            .try_for_each(|it| it.check_signature(record))?)
    }

    fn finish(self) -> Result<Proof, Flaw> {
        let is_whole = |chain: &Chain| {
            chain.last.head == self.header.head && self.header.first <= self.header.head.seq
        };
        let chain = self.chain.filter(is_whole).ok_or(Flaw::Range)?;
        if let Some(&(seq, index)) = self.unexplained.first() {
            return Err(Damage { seq, defect: Defect::PartErased(index) }.into());
        }
        if chain.key() != self.header.public_key {
            return Err(Flaw::Header);
        }
        Ok(Proof { header: self.header, chain, selected: self.renderer.selected })
    }
}

/// Reads the top-level object. Serde's errors hold only text, so a flaw is left in `flaw`.
struct Document<'a> {
    checkpoint: Option<Head>,
    flaw: &'a mut Option<Flaw>,
}

impl<'de> Visitor<'de> for Document<'_> {
    type Value = Proof;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a bundle")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Proof, A::Error> {
        expect_key(&mut map, Some("header"))?;
        let Strict(header) = map.next_value()?;
        expect_key(&mut map, Some("header_signature"))?;
        let mut walk = noting(self.flaw, Walk::new(&header, &map.next_value()?, self.checkpoint))?;
        expect_key(&mut map, Some("records"))?;
        map.next_value_seed(Records { walk: &mut walk, flaw: self.flaw })?;
        expect_key(&mut map, None)?;
        noting(self.flaw, walk.finish())
    }
}

struct Records<'a> {
    walk: &'a mut Walk,
    flaw: &'a mut Option<Flaw>,
}

impl<'de> DeserializeSeed<'de> for Records<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Records<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(Strict(entry)) = entries.next_element()? {
            noting(self.flaw, self.walk.take(&entry))?;
        }
        Ok(())
    }
}

fn expect_key<'de, A: MapAccess<'de>>(map: &mut A, key: Option<&str>) -> Result<(), A::Error> {
    let message = "expected the keys `header`, `header_signature` and `records`, in that order";
    if map.next_key::<String>()?.as_deref() == key { Ok(()) } else { Err(Error::custom(message)) }
}

fn noting<T, E: Error>(slot: &mut Option<Flaw>, result: Result<T, Flaw>) -> Result<T, E> {
    result.map_err(|flaw| E::custom(slot.insert(flaw)))
}
