//! Records as operations: what was called or changed, by whom, and how it ended.

use std::mem::take;

use cartographer_schemas::event::{Effect, Event, Outcome, Summary};
use cartographer_schemas::tools::history::{Operation, VersionRead};

use crate::log::{Kind, LogError, Record};
use crate::wiki::Revision;

/// Describes a completion or a change from outside; `None` for any other record.
pub fn describe(record: &Record) -> Result<Option<Operation>, LogError> {
    let Some((operation, _)) = outline(record)? else { return Ok(None) };
    Ok(Some(Operation { at: record.at().to_string(), reason: record.reason()?, ..operation }))
}

/// Like [`describe`] without the time and the reason, and with the rest of the summary.
pub fn outline(record: &Record) -> Result<Option<(Operation, Summary)>, LogError> {
    if !matches!(record.kind(), Kind::Completion | Kind::Change) {
        return Ok(None);
    }
    let operation = match record.event()? {
        Some(Event::Completion(done)) => Operation {
            attempt: Some(done.attempt),
            principal: done.call.by.principal,
            user: done.call.by.user,
            client: done.call.by.client,
            connection: Some(done.call.by.connection),
            flight: done.call.by.flight,
            transport: Some(done.call.by.transport.to_string()),
            tool: done.call.tool,
            read_only: done.call.read_only,
            outcome: done.outcome.to_string(),
            code: done.code,
            duration_us: done.micros,
            ..Operation::default()
        },
        Some(Event::Change { cause }) => Operation {
            principal: Revision::of(record)?.principal,
            tool: cause.to_string(),
            outcome: Outcome::Success.to_string(),
            ..Operation::default()
        },
        _ => return Ok(None),
    };
    let mut summary = record.summary()?;
    let operation = Operation {
        seq: record.seq(),
        paths: summary.effects.iter().flat_map(Effect::paths).map(str::to_owned).collect(),
        resources: take(&mut summary.resources),
        read: summary.read.drain(..).map(|(path, seq)| VersionRead { path, seq }).collect(),
        hits: take(&mut summary.hits),
        reverted: take(&mut summary.reverted),
        ..operation
    };
    Ok(Some((operation, summary)))
}
