//! Verifies a bundle by rebuilding each entry from its signed bytes.
//!
//! It takes parsed JSON, so it does not notice a key that an object has twice.

use std::cmp::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::concepts::concepts_of;
use super::verifier::{
    Record, Result, SUMMARY, check_chain, check_signature, decode, ensure, text, unhex,
};

const FORMAT: &str = "cartographer bundle v1";
const ROLES: [&str; 5] = ["summary", "arguments", "reason", "result", "content"];
const ALWAYS_SHOWN: &str =
    "genesis start stop recovery key fork break acknowledgement redaction gap failed_logins";

/// Gives the sequence numbers of the selected records.
pub fn verify_bundle(bundle: &Value, trusted: &str) -> Result<Vec<u64>> {
    let mut header = bundle["header"].clone();
    header.sort_all_objects();
    let (key, signature) = (&header["public_key"], unhex(&bundle["header_signature"])?);
    check_signature(key, FORMAT, header.to_string().as_bytes(), &signature)?;
    let keys = bundle.as_object().ok_or("not an object")?.keys();
    ensure(keys.eq(["header", "header_signature", "records"]), "wrong keys")?;
    ensure(header["format"] == FORMAT, "from a later release")?;

    let entries = bundle["records"].as_array().ok_or("no records")?;
    let records = entries.iter().map(record_of).collect::<Result<Vec<_>>>()?;
    let (head, last_key) = check_chain(&records, trusted)?;
    ensure(head == header["head"] && last_key == *key, "wrong head")?;
    let run = run_of(&records, &header)?;

    let mut selected = Vec::new();
    for (record, entry) in records.iter().zip(entries) {
        let is_operation =
            record.seq >= run[0].seq && matches!(record.kind.as_str(), "completion" | "change");
        let is_selected = is_operation && passes(record, entry, &header)?;
        let mut due = bare_entry(record, entry, is_selected)?;
        if is_selected {
            let all = header["with_content"] == true;
            let is_shown = |role| all || matches!(role_name(role), "summary" | "reason");
            add_parts(&mut due, entry, "parts", record, run, is_shown)?;
            if record.kind == "completion" {
                let attempt = run.iter().find(|it| record.fields["attempt"] == it.seq);
                let (attempt, is_shown) =
                    (attempt.ok_or("no attempt")?, |role| all && role != SUMMARY);
                add_parts(&mut due, entry, "attempt_parts", attempt, run, is_shown)?;
            }
            selected.push(record.seq);
        } else if is_operation && header["filters"].get("concept").is_some() {
            add_parts(&mut due, entry, "parts", record, run, |role| role == SUMMARY)?;
        }
        ensure(due == *entry, "an entry differs from its bytes")?;
    }
    Ok(selected)
}

fn record_of(entry: &Value) -> Result<Record> {
    let signature = entry.get("signature").map(unhex).transpose()?;
    Record::new(&BASE64_STANDARD.decode(text(&entry["envelope"])?)?, signature.unwrap_or_default())
}

/// The run, once the records are shown to be those that the header names.
fn run_of<'a>(records: &'a [Record], header: &Value) -> Result<&'a [Record]> {
    let first = header["first"].as_u64().ok_or("no first")?;
    ensure(records.is_sorted_by(|a, b| a.seq < b.seq), "out of sequence")?;
    let (earlier, run) = records.split_at(records.partition_point(|it| it.seq < first));
    let hashes = Value::from_iter(earlier.iter().map(|it| it.hash.to_string()));
    ensure(hashes == header["earlier"], "wrong earlier records")?;
    ensure(earlier.iter().all(|it| !it.signature.is_empty()), "unsigned record")?;
    let last = header["head"]["seq"].as_u64().filter(|&last| last >= first).ok_or("no run")?;
    ensure(run.iter().map(|it| it.seq).eq(first..=last), "out of sequence")?;
    ensure(first == 1 || compare(&run[0], &header["filters"]["since"])?.is_lt(), "late start")?;
    Ok(run)
}

/// Where a record lies against a sequence number or a time.
fn compare(record: &Record, bound: &Value) -> Result<Ordering> {
    Ok(match text(bound)?.parse::<u64>() {
        Ok(seq) => record.seq.cmp(&seq),
        Err(_) => Timestamp::from_microsecond(record.at)?.cmp(&text(bound)?.parse()?),
    })
}

/// Takes the entry's summary on trust: the caller checks it against its digest afterwards.
fn passes(record: &Record, entry: &Value, header: &Value) -> Result<bool> {
    let (fields, is_change) = (&record.fields, record.kind == "change");
    let (call, cause) = (&fields["call"], &fields["cause"]);
    let mut passes = true;
    for (name, value) in header["filters"].as_object().ok_or("no filters")? {
        passes &= match (name.as_str(), is_change) {
            ("since", _) => compare(record, value)?.is_ge(),
            ("until", _) => compare(record, value)?.is_le(),
            ("principal", true) => {
                value == if cause == "init" { "local-admin" } else { "external" }
            }
            ("principal" | "client" | "connection" | "flight", _) => call["by"][name] == *value,
            ("tool", true) => cause == value,
            ("tool", false) => call["tool"] == *value,
            ("outcome", true) => value == "success",
            ("outcome", false) => fields["outcome"] == *value || fields["code"] == *value,
            ("writes", true) => true,
            ("writes", false) => call["read_only"] == false && fields["code"] != "unknown_tool",
            ("concept", _) => (entry["parts"].as_array().into_iter().flatten())
                .flat_map(|part| concepts_of(&part["value"], header["adopted"] == true))
                .any(|concept| *value == concept),
            _ => return Err("unknown filter".into()),
        };
    }
    Ok(passes)
}

/// What an entry must be, but for its parts.
fn bare_entry(record: &Record, entry: &Value, is_selected: bool) -> Result<Value> {
    let mut due = json!({"seq": record.seq, "envelope": entry["envelope"]});
    if !record.signature.is_empty() {
        due["signature"] = hex::encode(&record.signature).into();
    }
    if is_selected || ALWAYS_SHOWN.split(' ').any(|kind| kind == record.kind) {
        due["at"] = format!("{:.6}", Timestamp::from_microsecond(record.at)?).into();
        due["event"] = json!({&record.kind: record.fields});
    }
    Ok(due)
}

fn add_parts(
    due: &mut Value,
    entry: &Value,
    key: &str,
    owner: &Record,
    run: &[Record],
    is_shown: impl Fn(u64) -> bool,
) -> Result {
    let indexes = (0..owner.parts.len()).filter(|&index| is_shown(owner.parts[index].0));
    let parts = indexes.enumerate().map(|(at, index)| part(owner, index, &entry[key][at], run));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    if !parts.is_empty() {
        due[key] = parts.into();
    }
    Ok(())
}

fn role_name(role: u64) -> &'static str {
    ROLES.get(role as usize).unwrap_or(&"unknown")
}

/// What a shown part must be, given the stored bytes that it claims.
fn part(record: &Record, index: usize, shown: &Value, run: &[Record]) -> Result<Value> {
    let (role, encoding, _) = record.parts[index];
    let mut due = json!({"index": index, "role": role_name(role)});
    let stored = shown["stored"].as_str().map(|it| BASE64_STANDARD.decode(it)).transpose()?;
    record.check_part(index, stored.as_deref(), run)?;
    let Some(stored) = stored else {
        due["erased"] = true.into();
        return Ok(due);
    };
    due["stored"] = shown["stored"].clone();
    let data = match (encoding, stored.get(16..)) {
        (0, Some(data)) => data.to_vec(),
        (1, Some(data)) => lz4_flex::block::decompress_size_prepended(data)?,
        _ => return Err("unreadable part".into()),
    };
    if role == SUMMARY {
        due["value"] = decode(&data)?;
    } else if let Ok(text) = String::from_utf8(data) {
        due["text"] = text.into();
    }
    Ok(due)
}
