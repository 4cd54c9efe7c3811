//! Records as operations: what was called or changed, by whom, and how it ended.

use cartographer_schemas::event::{Effect, Event, Outcome};
use cartographer_schemas::tools::history::Operation;

use crate::log::{LogError, Record};
use crate::wiki::Revision;

/// Describes a completion or a change from outside; `None` for any other record.
pub fn describe(record: &Record) -> Result<Option<Operation>, LogError> {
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
    let summary = record.summary()?;
    Ok(Some(Operation {
        seq: record.seq(),
        at: record.at().to_string(),
        paths: summary.effects.iter().flat_map(Effect::paths).map(str::to_owned).collect(),
        resources: summary.resources,
        reason: record.reason()?,
        ..operation
    }))
}
