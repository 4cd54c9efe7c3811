//! One record as a bundle shows it, and the way back.

use std::collections::BTreeMap;

use base64::prelude::*;
use cartographer_schemas::bundle::Header;
use cartographer_schemas::event::Event;
use cartographer_schemas::ids::{Seq, Signature};
use ciborium::Value as Cbor;
use serde_json::{Value, json};

use super::Flaw;
use crate::log::envelope::Envelope;
use crate::log::part::SALT_BYTES;
use crate::log::{Damage, Defect, Kind, LogError, PartRef, Position, Record, Role, frame};
use crate::queries::filter::Filter;
use crate::wiki::Layout;

const ROLE_NAMES: [&str; 5] = ["summary", "arguments", "reason", "result", "content"];
const EVENT_INDEX: usize = 7;

/// Turns the records of a bundle, in order, into its entries.
pub struct Renderer {
    pub filter: Filter,
    first: Seq,
    with_content: bool,
    /// Whether a record's summary is needed to tell that it does not match.
    shows_summaries: bool,
    /// The attempts that have yet to complete.
    pub attempts: BTreeMap<Seq, Record>,
    /// The parts that the latest entry shows as erased.
    pub erased: Vec<(Seq, u32)>,
    pub selected: u64,
}

impl Renderer {
    pub fn new(header: &Header) -> Result<Self, Flaw> {
        let layout = if header.adopted { Layout::Adopted } else { Layout::Standard };
        let filter = Filter::new(&header.filters, layout, header.exported_at);
        Ok(Self {
            filter: filter.map_err(|failure| Flaw::Malformed(failure.message))?,
            first: header.first,
            with_content: header.with_content,
            shows_summaries: header.filters.concept.is_some(),
            attempts: BTreeMap::new(),
            erased: Vec::new(),
            selected: 0,
        })
    }

    pub fn render(&mut self, record: &Record) -> Result<Value, Flaw> {
        self.erased.clear();
        let mut entry = json!({"seq": record.seq()});
        let is_in_run = record.seq() >= self.first;
        let is_operation = is_in_run && matches!(record.kind(), Kind::Completion | Kind::Change);
        let is_selected = is_operation && self.selects(record)?;
        if is_selected || record.kind() == Kind::Control {
            entry["at"] = format!("{:.6}", record.at()).into();
            entry["event"] = event(record)?;
        }
        let attempt = if is_in_run { self.pair(record, is_selected)? } else { None };
        if let Some(attempt) = attempt.filter(|_| is_selected && self.with_content) {
            self.show(&mut entry, "attempt_parts", &attempt, |role| role != Role::Summary as u64)?;
        }
        let with_content = self.with_content;
        if is_selected {
            self.selected += 1;
            let is_plain = |role| role == Role::Summary as u64 || role == Role::Reason as u64;
            self.show(&mut entry, "parts", record, |role| with_content || is_plain(role))?;
        } else if is_operation && self.shows_summaries {
            self.show(&mut entry, "parts", record, |role| role == Role::Summary as u64)?;
        }
        entry["envelope"] = BASE64_STANDARD.encode(record.envelope_bytes()).into();
        record.signature().inspect(|signature| entry["signature"] = json!(signature));
        Ok(entry)
    }

    fn selects(&self, record: &Record) -> Result<bool, Flaw> {
        if self.shows_summaries {
            check_summary_is_there(record)?;
            return Ok(self.filter.matches(record)?);
        }
        Ok(self.filter.matches(&record.without_parts())?)
    }

    /// Remembers an attempt, and gives it back with its completion.
    fn pair(&mut self, record: &Record, is_selected: bool) -> Result<Option<Record>, Flaw> {
        if record.kind() == Kind::Attempt {
            self.attempts.insert(record.seq(), record.clone());
            return Ok(None);
        }
        let Some(Event::Completion(done)) = record.event()? else { return Ok(None) };
        match self.attempts.remove(&done.attempt) {
            None if is_selected => Err(Flaw::Range),
            attempt => Ok(attempt),
        }
    }

    fn show(
        &mut self,
        entry: &mut Value,
        key: &str,
        record: &Record,
        is_shown: impl Fn(u64) -> bool,
    ) -> Result<(), Flaw> {
        let shown = record.parts().iter().filter(|(role, _)| is_shown(*role));
        let parts = shown.map(|(role, part)| self.part(record, *role, part));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        if !parts.is_empty() {
            entry[key] = parts.into();
        }
        Ok(())
    }

    fn part(&mut self, record: &Record, role: u64, part: &PartRef) -> Result<Value, Flaw> {
        let name = ROLE_NAMES.get(role as usize).unwrap_or(&"unknown");
        let mut shown = json!({"index": part.index, "role": name});
        let altered = |error| match error {
            LogError::DamagedAt { defect, .. } => Damage { seq: record.seq(), defect }.into(),
            other => other,
        };
        match record.part(part.index).map_err(altered)? {
            None if role == Role::Summary as u64 => return Err(Flaw::LeftOut(record.seq())),
            None => {
                self.erased.push((record.seq(), part.index));
                shown["erased"] = true.into();
                return Ok(shown);
            }
            Some(data) if role == Role::Summary as u64 => {
                shown["value"] = readable(decode(record, &data)?)
            }
            Some(data) => _ = str::from_utf8(&data).inspect(|text| shown["text"] = json!(text)),
        }
        shown["stored"] = BASE64_STANDARD.encode(record.stored(part)).into();
        Ok(shown)
    }
}

fn check_summary_is_there(record: &Record) -> Result<(), Flaw> {
    let summary = record.parts().iter().find(|(role, _)| *role == Role::Summary as u64);
    match summary.map_or(Ok(true), |(_, part)| part.check(record.stored(part))) {
        Ok(true) => Ok(()),
        Ok(false) => Err(Flaw::LeftOut(record.seq())),
        Err(defect) => Err(Damage { seq: record.seq(), defect }.into()),
    }
}

fn event(record: &Record) -> Result<Value, Damage> {
    Ok(readable(decode(record, record.envelope_bytes())?)[EVENT_INDEX].take())
}

fn decode(record: &Record, cbor: &[u8]) -> Result<Cbor, Damage> {
    ciborium::from_reader(cbor).map_err(|_| Damage { seq: record.seq(), defect: Defect::Malformed })
}

/// CBOR as JSON, with byte strings in hex.
fn readable(value: Cbor) -> Value {
    match value {
        Cbor::Integer(number) => u64::try_from(number).ok().into(),
        Cbor::Bytes(bytes) => hex::encode(bytes).into(),
        Cbor::Text(text) => text.into(),
        Cbor::Bool(flag) => flag.into(),
        Cbor::Array(items) => items.into_iter().map(readable).collect(),
        Cbor::Map(entries) => {
            let entry = |(key, value): (Cbor, _)| Some((key.into_text().ok()?, readable(value)));
            entries.into_iter().filter_map(entry).collect()
        }
        _ => Value::Null,
    }
}

/// The record that an entry's raw bytes make up.
pub fn record_of(entry: &Value) -> Option<Record> {
    let signature = entry.get("signature").map(|it| it.as_str()?.parse().ok());
    let signature = signature.map_or(Some(None), |parsed| parsed.map(Some))?;
    assemble(&base64(&entry["envelope"])?, signature, &entry["parts"])
}

/// A record with the parts in the list `shown`. Any other part reads as erased.
pub fn assemble(envelope: &[u8], signature: Option<Signature>, shown: &Value) -> Option<Record> {
    let mut parts = vec![vec![0; SALT_BYTES]; Envelope::decode(envelope).ok()?.parts.len()];
    for part in shown.as_array().into_iter().flatten().filter(|it| it.get("stored").is_some()) {
        *parts.get_mut(part["index"].as_u64()? as usize)? = base64(&part["stored"])?;
    }
    let signature = signature.as_ref().map_or(&[][..], |it| &it.0);
    let frame = frame::build(envelope, parts.iter().map(Vec::as_slice), signature)?;
    Record::parse(frame.into(), Position::start_of(0)).ok()
}

fn base64(text: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.as_str()?).ok()
}
