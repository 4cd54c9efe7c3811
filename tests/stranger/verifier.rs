//! Verifies a log by `docs/log-format.md` and `schemas/log.cddl`, with none of the project's code.

use ciborium::Value as Cbor;
use ed25519_dalek::{Signature, VerifyingKey};
use serde_json::{Value, json};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const HEAD: &str = "cartographer head v1";
pub const SUMMARY: u64 = 0;

pub fn ensure(holds: bool, defect: &str) -> Result {
    if holds { Ok(()) } else { Err(defect.into()) }
}

pub fn text(value: &Value) -> Result<&str> {
    Ok(value.as_str().ok_or("not text")?)
}

pub fn unhex(value: &Value) -> Result<Vec<u8>> {
    Ok(hex::decode(text(value)?)?)
}

/// Decodes CBOR and makes it readable.
pub fn decode(mut bytes: &[u8]) -> Result<Value> {
    let cbor = ciborium::from_reader(&mut bytes)?;
    ensure(bytes.is_empty(), "bytes after the CBOR")?;
    Ok(readable(cbor))
}

fn readable(cbor: Cbor) -> Value {
    let entry = |(key, value): (Cbor, _)| Some((key.into_text().ok()?, readable(value)));
    match cbor {
        Cbor::Bytes(bytes) => hex::encode(bytes).into(),
        Cbor::Text(text) => text.into(),
        Cbor::Bool(flag) => flag.into(),
        Cbor::Integer(number) => u64::try_from(number).ok().into(),
        Cbor::Array(items) => items.into_iter().map(readable).collect(),
        Cbor::Map(entries) => Value::Object(entries.into_iter().filter_map(entry).collect()),
        _ => Value::Null,
    }
}

pub fn check_signature(key: &Value, label: &str, body: &[u8], signature: &[u8]) -> Result {
    let message = [label.as_bytes(), &[0], body].concat();
    let key = VerifyingKey::try_from(&unhex(key)?[..])?;
    let is_good = key.verify_strict(&message, &Signature::from_slice(signature)?).is_ok();
    ensure(is_good, "bad signature")
}

/// An envelope and its signature, which is empty if it has none.
pub struct Record {
    pub seq: u64,
    pub at: i64,
    prev: String,
    /// Role, encoding and digest.
    pub parts: Vec<(u64, u64, String)>,
    pub kind: String,
    pub fields: Value,
    pub hash: blake3::Hash,
    pub signature: Vec<u8>,
}

impl Record {
    pub fn new(envelope: &[u8], signature: Vec<u8>) -> Result<Self> {
        type Known = (u64, u64, i64, String, u64, Vec<String>, Value, Value);
        let known = decode(envelope)?.as_array().and_then(|it| it.get(..8)).map(Value::from);
        let (version, seq, at, prev, _synced, critical, parts, event): Known =
            serde_json::from_value(known.ok_or("short envelope")?)?;
        ensure(version == 1 && critical.iter().all(|it| it == "effects"), "from a later release")?;
        let event = event.as_object().filter(|it| it.len() == 1).and_then(|it| it.iter().next());
        let (kind, fields) = event.ok_or("not one event")?;
        let (kind, fields, hash) = (kind.clone(), fields.clone(), blake3::hash(envelope));
        Ok(Self {
            seq,
            at,
            prev,
            parts: serde_json::from_value(parts)?,
            kind,
            fields,
            hash,
            signature,
        })
    }

    fn link(&self) -> String {
        if self.signature.is_empty() {
            return self.hash.to_string();
        }
        blake3::hash(&[self.hash.as_bytes(), &self.signature[..]].concat()).to_string()
    }

    fn head(&self, log_id: &Value) -> Result<Vec<u8>> {
        Ok([&unhex(log_id)?[..], &self.seq.to_be_bytes(), self.hash.as_bytes()].concat())
    }

    /// Checks a part against its digest; `None` stands for an erased one.
    pub fn check_part(&self, index: usize, stored: Option<&[u8]>, all: &[Record]) -> Result {
        let (role, _, digest) = &self.parts[index];
        if let Some(stored) = stored {
            return ensure(blake3::hash(stored).to_string() == *digest, "wrong digest");
        }
        let name = json!([self.seq, index]);
        let is_listed = (all.iter().filter(|it| it.kind == "redaction" && it.seq > self.seq))
            .any(|it| it.fields["parts"].as_array().is_some_and(|parts| parts.contains(&name)));
        ensure(is_listed && *role != SUMMARY, "erased without a redaction")
    }
}

/// Follows links, log ids and keys, across gaps too. Gives the last signed head and the last key.
pub fn check_chain(records: &[Record], trusted: &str) -> Result<(Value, Value)> {
    let first = records.first().ok_or("no records")?;
    ensure(first.seq == 1 && first.prev == "0".repeat(64), "no first record")?;
    let (mut log_id, mut key, mut head) = (&Value::Null, &Value::Null, Value::Null);
    let (mut is_trusted, mut is_broken) = (false, false);
    for (index, record) in records.iter().enumerate() {
        let (kind, fields) = (record.kind.as_str(), &record.fields);
        let before = records[..index].last().filter(|it| it.seq + 1 == record.seq);
        ensure((kind == "genesis") == (index == 0), "misplaced genesis")?;
        if let Some(before) = before {
            ensure(record.prev == before.link(), "broken link")?;
            let needs_signed = matches!(kind, "key" | "break");
            ensure(!needs_signed || !before.signature.is_empty(), "unsigned before a new key")?;
        }
        if matches!(kind, "genesis" | "break" | "fork") {
            log_id = &fields["log_id"];
        }
        if matches!(kind, "genesis" | "break") {
            (key, is_trusted) = (&fields["public_key"], false);
        }
        if record.signature.is_empty() {
            ensure(matches!(kind, "attempt" | "completion" | "change"), "unsigned record")?;
        } else {
            check_signature(key, HEAD, &record.head(log_id)?, &record.signature)?;
            head = json!({"log_id": log_id, "seq": record.seq, "hash": record.hash.to_string()});
        }
        if kind == "key" {
            key = &fields["public_key"];
            let proven = before.ok_or("no record before a key")?.head(log_id)?;
            check_signature(key, "cartographer key proof v1", &proven, &unhex(&fields["proof"])?)?;
        }
        is_trusted |= key == trusted;
        is_broken = kind == "break" || is_broken && kind != "acknowledgement";
    }
    ensure(!is_broken, "unacknowledged break")?;
    ensure(is_trusted, "untrusted key")?;
    Ok((head, key.clone()))
}

fn take<'a>(bytes: &mut &'a [u8], len: u32) -> Result<&'a [u8]> {
    Ok(bytes.split_off(..len as usize).ok_or("cut short")?)
}

fn take_u32(bytes: &mut &[u8]) -> Result<u32> {
    Ok(u32::from_le_bytes(take(bytes, 4)?.try_into()?))
}

/// The next frame's record, and the stored bytes of its parts.
fn take_frame<'a>(bytes: &mut &'a [u8]) -> Result<(Record, Vec<&'a [u8]>)> {
    let mut header = take(bytes, 20)?;
    ensure(crc32fast::hash(header) == take_u32(bytes)?, "wrong checksum")?;
    ensure(take(&mut header, 4)? == b"\xC7LOG", "not a frame")?;
    let mut section = || take(bytes, take_u32(&mut header)?);
    let (envelope, mut area, signature) = (section()?, section()?, section()?);
    let checksum = crc32fast::hash(&[envelope, area, signature].concat());
    ensure(checksum == take_u32(&mut header)?, "wrong checksum")?;
    let record = Record::new(envelope, signature.to_vec())?;
    let mut parts = Vec::new();
    while !area.is_empty() {
        let len = take_u32(&mut area)?;
        parts.push(take(&mut area, len)?);
    }
    ensure(parts.len() == record.parts.len(), "wrong number of parts")?;
    Ok((record, parts))
}

/// Verifies the files of a log folder, sorted by name. Gives the records and the last signed head.
pub fn verify_log(segments: &[(String, Vec<u8>)], trusted: &str) -> Result<(Vec<Record>, Value)> {
    let (mut records, mut stored) = (Vec::new(), Vec::new());
    for (name, bytes) in segments {
        ensure(*name == format!("{:020}.seg", records.len() + 1), "missing segment")?;
        let mut rest = &bytes[..];
        while rest.iter().any(|&byte| byte != 0) {
            let (record, parts) = take_frame(&mut rest)?;
            ensure(record.seq == records.len() as u64 + 1, "out of sequence")?;
            records.push(record);
            stored.push(parts);
        }
    }
    for (record, parts) in records.iter().zip(stored) {
        for (index, part) in parts.into_iter().enumerate() {
            let is_kept = part.iter().any(|&byte| byte != 0);
            record.check_part(index, is_kept.then_some(part), &records)?;
        }
    }
    let (head, _) = check_chain(&records, trusted)?;
    Ok((records, head))
}
