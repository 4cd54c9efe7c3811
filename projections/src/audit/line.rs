//! What a record says in the audit JSONL. Nothing but the record and the KB's name goes in.

use cartographer_engine::log::{Kind, LogError, Record};
use cartographer_schemas::audit::{LINE_VERSION, Line, Phase};
use cartographer_schemas::event::{Call, Event, Outcome, Transport};

/// Whether the record gets a line.
pub fn has_line(record: &Record) -> bool {
    matches!(record.kind(), Kind::Attempt | Kind::Completion)
}

/// An attempt or a completion.
pub struct Half {
    pub call: Call,
    pub phase: Phase,
    outcome: Option<Outcome>,
    micros: u64,
}

impl Half {
    /// The half of a call that the record holds, if any.
    pub fn of(record: &Record) -> Result<Option<Self>, LogError> {
        let (call, phase, outcome, micros) = match record.event()? {
            Some(Event::Attempt(call)) => (call, Phase::Attempt, None, 0),
            Some(Event::Completion(it)) => {
                (it.call, Phase::Completion, Some(it.outcome), it.micros)
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { call, phase, outcome, micros }))
    }

    /// The line, not yet hashed or signed.
    pub fn into_line(self, record: &Record, kb: &str, prev_hash: String) -> Result<Line, LogError> {
        let transport = match self.call.by.transport {
            Transport::Stdio | Transport::Cli => Transport::Stdio,
            Transport::Http | Transport::Console => Transport::Http,
        };
        let outcome = self.outcome.map(|outcome| match outcome {
            Outcome::Interrupted => Outcome::InternalError.to_string(),
            other => other.to_string(),
        });
        Ok(Line {
            version: LINE_VERSION,
            id: hex::encode(&record.hash().0[..16]),
            timestamp: record.at().to_string(),
            phase: self.phase,
            request_id: self.call.id.to_string(),
            principal_id: self.call.by.principal,
            transport: transport.to_string(),
            kb: kb.to_owned(),
            tool: self.call.tool,
            external_tool: self.call.external_tool.unwrap_or_default(),
            read_only: self.call.read_only,
            resources: record.summary()?.resources,
            outcome: outcome.unwrap_or_default(),
            duration_ms: self.micros / 1000,
            commit_sha: String::new(),
            prev_hash,
            hash: String::new(),
            sig: None,
        })
    }
}
