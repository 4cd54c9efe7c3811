//! Operations as JSON lines or as CSV. Unlike a bundle, neither proves anything.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use base64::prelude::*;
use bytes::Bytes;
use cartographer_engine::log::bundle::Flaw;
use cartographer_engine::log::{Kind, Log, LogError, Position, Record, Role};
use cartographer_engine::queries::filter::Filter;
use cartographer_engine::queries::operations;
use cartographer_schemas::event::{Effect, Event};
use cartographer_schemas::ids::Seq;
use serde_json::{Value, json};

const COLUMNS: [&str; 19] = [
    "seq",
    "at",
    "principal",
    "user",
    "client",
    "connection",
    "flight",
    "transport",
    "tool",
    "read_only",
    "outcome",
    "code",
    "duration_us",
    "resources",
    "paths",
    "read",
    "hits",
    "reverted",
    "reason",
];
const CONTENT_COLUMNS: [&str; 3] = ["arguments", "result", "contents"];

type Row = Result<Value, LogError>;

/// The operations that match, oldest first. `progress` hears of each record.
pub fn rows(
    log: &Log,
    filter: &Filter,
    with_content: bool,
    progress: &dyn Fn(u64),
) -> impl Iterator<Item = Row> {
    let mut attempts: BTreeMap<Seq, Position> = BTreeMap::new();
    let mut row = move |record: &Record| {
        progress(1);
        if record.kind() == Kind::Attempt {
            attempts.insert(record.seq(), record.position());
            return Ok(None);
        }
        let attempt = match record.event()? {
            Some(Event::Completion(done)) => attempts.remove(&done.attempt),
            _ => None,
        };
        if !filter.matches(record)? {
            return Ok(None);
        }
        let mut row = json!(operations::describe(record)?);
        if with_content {
            add_content(&mut row, record, attempt.map(|at| log.record_at(at)).transpose()?)?;
        }
        Ok(Some(row))
    };
    log.records_after(None).filter_map(move |record| record.and_then(|it| row(&it)).transpose())
}

fn add_content(row: &mut Value, record: &Record, attempt: Option<Record>) -> Result<(), LogError> {
    let parsed =
        |json: Option<Bytes>| json.and_then(|it| serde_json::from_slice::<Value>(&it).ok());
    let arguments = attempt.map(|it| it.part_with_role(Role::Arguments)).transpose()?;
    row["arguments"] = parsed(arguments.flatten()).into();
    row["result"] =
        parsed(record.part_with_role(Role::Result)?).map(|it| it["result"].clone()).into();
    let mut contents = Vec::new();
    for effect in record.summary()?.effects {
        let (Effect::Put { path, part, .. } | Effect::Insert { path, part }) = effect else {
            continue;
        };
        contents.push(
            match record.part(part)?.as_deref().map(|data| (data, str::from_utf8(data))) {
                Some((_, Ok(text))) => json!({"path": path, "text": text}),
                Some((data, Err(_))) => {
                    json!({"path": path, "base64": BASE64_STANDARD.encode(data)})
                }
                None => json!({"path": path, "erased": true}),
            },
        );
    }
    row["contents"] = contents.into();
    Ok(())
}

/// Writes a line for each row, and returns how many.
pub fn write_jsonl(mut rows: impl Iterator<Item = Row>, out: &mut dyn Write) -> Result<u64, Flaw> {
    rows.try_fold(0, |count, row| Ok(writeln!(out, "{}", row?).map(|()| count + 1)?))
}

/// Writes a header and the rows, and returns how many. Lists and maps are JSON within their cell.
pub fn write_csv(
    rows: impl Iterator<Item = Row>,
    with_content: bool,
    out: &mut dyn Write,
) -> Result<u64, Flaw> {
    let columns = [&COLUMNS[..], if with_content { &CONTENT_COLUMNS } else { &[] }].concat();
    // Quotes keep a cell whole in a spreadsheet that splits at `;` or at tabs.
    let mut csv =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
    csv.write_record(&columns).map_err(io::Error::from)?;
    let mut count = 0;
    for row in rows {
        let row = row?;
        csv.write_record(columns.iter().map(|column| cell(&row[column])))
            .map_err(io::Error::from)?;
        count += 1;
    }
    Ok(csv.flush().map(|()| count)?)
}

/// A leading apostrophe makes a spreadsheet show as text what it would have run as a formula.
fn cell(value: &Value) -> String {
    let text: Cow<str> = match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    };
    let is_formula = text.starts_with(char::is_control)
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text.into() }
}
