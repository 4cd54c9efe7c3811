//! Writes a bundle, one record at a time.

use std::collections::BTreeSet;
use std::io::Write;

use cartographer_schemas::bundle::{FORMAT, Header};
use cartographer_schemas::event::{BreakCause, Event};
use cartographer_schemas::ids::{Hash, Seq};
use cartographer_schemas::tools::history::Filters;
use jiff::Timestamp;
use serde_json::json;

use super::entry::Renderer;
use super::{Flaw, header_message};
use crate::log::signing::{self, SigningKey};
use crate::log::{Chain, Kind, Log, LogError};
use crate::queries::filter::Filter;
use crate::wiki::time::When;
use crate::wiki::{Layout, ids};

/// What a bundle is to hold.
pub struct Request<'a> {
    /// The KB's name.
    pub kb: String,
    /// Which operations to show.
    pub filters: &'a Filters,
    /// Whether to show their arguments, results and files.
    pub with_content: bool,
    /// The time that ages count back from.
    pub now: Timestamp,
    /// The key that signs the log's next record.
    pub key: &'a SigningKey,
}

/// Writes a bundle of `log`, which ends with `chain`, and returns how many operations it shows.
/// `progress` hears of each record.
pub fn write(
    log: &Log,
    chain: &Chain,
    request: Request,
    out: &mut dyn Write,
    progress: &dyn Fn(u64),
) -> Result<u64, Flaw> {
    let key = request.key;
    let header = header(log, chain, request)?;
    let signature = signing::sign_bytes(key, &header_message(&json!(header)));
    write!(
        out,
        "{{\"header\": {:#},\n\"header_signature\": \"{signature}\",\n\"records\": [",
        json!(header)
    )?;
    let (mut renderer, mut earlier) = (Renderer::new(&header)?, header.earlier.iter().peekable());
    let mut separator = "\n";
    for record in log.records_after(None) {
        let record = record?;
        if record.seq() >= header.first || earlier.next_if_eq(&&record.hash()).is_some() {
            let entry = renderer.render(&record)?;
            out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            out.write_all(&serde_json::to_vec(&entry).expect("JSON values encode"))?;
        }
        progress(1);
    }
    out.write_all(b"\n]}\n")?;
    Ok(renderer.selected)
}

fn header(log: &Log, chain: &Chain, request: Request) -> Result<Header, Flaw> {
    let layout = Layout::of(log)?;
    let filter = Filter::new(request.filters, layout, request.now);
    let Filter { since, until, .. } = filter.map_err(|it| Flaw::Malformed(it.message))?;
    let (first, earlier) = since.map_or(Ok((1, Vec::new())), |since| start_of_run(log, since))?;
    let absolute = |point| match point {
        When::Seq(seq) => seq.to_string(),
        When::Time(time) => time.to_string(),
    };
    let filters = Filters {
        since: since.map(absolute),
        until: until.map(absolute),
        concept: request.filters.concept.as_ref().map(|id| ids::scope(id).into_owned()),
        ..request.filters.clone()
    };
    Ok(Header {
        format: FORMAT.to_owned(),
        kb: request.kb,
        adopted: layout == Layout::Adopted,
        exported_at: request.now,
        filters,
        with_content: request.with_content,
        earlier,
        first,
        head: chain.last.head,
        public_key: chain.key(),
    })
}

/// The first record of the run, and the hashes of the key records before it. The clock may step
/// back, so the run starts before the first record in range, with the calls then running.
fn start_of_run(log: &Log, since: When) -> Result<(Seq, Vec<Hash>), LogError> {
    let (mut running, mut keys, mut previous) = (BTreeSet::new(), BTreeSet::new(), None);
    for record in log.records_after(None) {
        let record = record?;
        if since.compare(record.seq(), record.at()).is_ge() {
            break;
        }
        let own = (record.seq(), record.hash());
        let event = if record.kind() == Kind::Attempt {
            running.insert(record.seq());
            None
        } else {
            record.event()?
        };
        match event {
            Some(Event::Completion(done)) => _ = running.remove(&done.attempt),
            // A key's proof is over the record before it.
            Some(Event::Key { .. }) => keys.extend(previous.into_iter().chain([own])),
            Some(Event::Break { cause: BreakCause::LogDamaged, .. }) => {
                running.clear();
                keys.insert(own);
            }
            Some(
                Event::Genesis { .. }
                | Event::Fork { .. }
                | Event::Break { .. }
                | Event::Acknowledgement { .. },
            ) => _ = keys.insert(own),
            _ => {}
        }
        previous = Some(own);
    }
    let first = running.first().copied().or(previous.map(|(seq, _)| seq)).unwrap_or(1);
    Ok((first, keys.into_iter().filter(|(seq, _)| *seq < first).map(|(_, hash)| hash).collect()))
}
