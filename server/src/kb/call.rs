//! The way of every call: log the attempt, run the tool, log the completion.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;

use cartographer_engine::log::{Entry, LogError, Role};
use cartographer_engine::text::mask_credentials;
use cartographer_schemas::config::AuditMode;
use cartographer_schemas::event::{
    Call, Caller, Completion, Event, LOCAL_ADMIN, Outcome, Summary, Transport,
};
use cartographer_schemas::ids::{CallId, Seq};
use cartographer_schemas::{Code, Failure, Object};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Kb;
use crate::home;
use crate::tools::{self, Handler, ReadHandler, Reading, Tool};

/// The arguments that name something, and so go into the summary and the audit JSONL.
const RESOURCE_KEYS: [&str; 12] = [
    "id",
    "template",
    "source_id",
    "target_id",
    "name",
    "kind",
    "map",
    "path",
    "scope",
    "concept_id",
    "service_id",
    "contradiction_id",
];
const RESOURCE_BYTES_MAX: usize = 1024;
/// For names that a caller chooses and that no redaction can erase.
const LABEL_BYTES_MAX: usize = 100;

/// A tool call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Who makes it.
    pub caller: Caller,
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    pub arguments: Object,
    /// Serves as the `request_id` of a write that has none.
    pub retry_id: Option<CallId>,
}

/// A successful call's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    /// Compact JSON, or plain text.
    pub text: String,
    /// After a write, while commits are failing: the sync block, as JSON.
    pub sync: Option<String>,
}

/// A new connection by the user who runs this process.
pub fn local_caller(transport: Transport, client: Option<String>) -> Caller {
    let connection = hex::encode(home::random::<4>());
    let (principal, user) = (LOCAL_ADMIN.to_owned(), Some(os_user()));
    Caller { principal, user, token: None, client, connection, flight: None, transport }
}

/// The user who runs this process: the name that the environment gives, and the id that it cannot forge.
pub fn os_user() -> String {
    let id = rustix::process::getuid().as_raw();
    std::env::var("USER").map_or(format!("uid {id}"), |name| format!("{} (uid {id})", label(&name)))
}

/// A call whose attempt is in the log.
pub(super) struct Attempt {
    pub call: Call,
    pub seq: Seq,
    pub summary: Summary,
    started: Timestamp,
}

impl Attempt {
    /// The completion event for a result.
    pub fn completion(&self, failure: Option<&Failure>, now: Timestamp) -> Event {
        let outcome = match failure.map(|failure| failure.code) {
            None => Outcome::Success,
            Some(Code::UnknownTool) => Outcome::UnknownTool,
            Some(Code::Forbidden) => Outcome::Unauthorized,
            Some(Code::Internal | Code::Unavailable | Code::LogDamaged) => Outcome::InternalError,
            Some(_) => Outcome::ApplicationError,
        };
        let (code, micros) = (
            failure.map(|it| it.code.to_string()),
            now.duration_since(self.started).as_micros().max(0) as u64,
        );
        Event::Completion(Completion {
            call: self.call.clone(),
            attempt: self.seq,
            outcome,
            code,
            micros,
        })
    }
}

impl Kb {
    /// Runs a tool by name. No result leaves before a signature covers its records.
    pub fn call(&self, request: Request) -> Result<Reply, Failure> {
        self.call_tool(tools::find(&request.tool), request)
    }

    /// Runs a tool that need not be in the registry.
    pub fn call_tool(&self, tool: Option<&Tool>, request: Request) -> Result<Reply, Failure> {
        let Request { caller, tool: name, arguments, retry_id } = request;
        let arguments = if tool.is_some() { arguments } else { Object::new() };
        let call = Call {
            id: CallId(self.writer.random()),
            by: Caller { client: caller.client.as_deref().map(label), ..caller },
            tool: label(&name),
            external_tool: None,
            read_only: tool.is_some_and(|tool| tool.is_read_only),
        };
        let attempt = self.log_attempt(call.clone(), &arguments);
        let Some(tool) = tool else {
            return self.finish_read(attempt, Summary::default(), Err(tools::unknown(&call.tool)));
        };
        match &tool.handler {
            Handler::Read(handler) => {
                let mut noted = Summary::default();
                let result = self.read(tool, handler, &call.by, arguments, &mut noted);
                self.finish_read(attempt, noted, result)
            }
            Handler::Write(handler) => self.write(&attempt?, tool, handler, arguments, retry_id),
        }
    }

    fn log_attempt(&self, call: Call, arguments: &Object) -> Result<Attempt, LogError> {
        let started = self.now();
        self.log_gap()?;
        let resource = |key: &&str| {
            let value = arguments.get(*key)?.as_str().filter(|value| !value.is_empty())?;
            Some((key.to_string(), bounded(value, RESOURCE_BYTES_MAX)))
        };
        let summary = Summary {
            resources: RESOURCE_KEYS.iter().filter_map(resource).collect(),
            ..Summary::default()
        };
        let logged = (!arguments.is_empty())
            .then(|| self.writer.part(Role::Arguments, &loggable(arguments)));
        let entry = Entry::new(Event::Attempt(call.clone()))
            .with(logged)
            .with_summary(&self.writer, &summary);
        let seq = self.writer.append(self.now(), &entry)?.seq();
        Ok(Attempt { call, seq, summary, started })
    }

    /// Records the reads that were served while the log could not be written.
    pub(super) fn log_gap(&self) -> Result<(), LogError> {
        if self.stand_in.is_some() {
            return Ok(());
        }
        let calls = self.unlogged_reads.swap(0, Ordering::Relaxed);
        let append = || self.writer.append(self.now(), &Entry::new(Event::Gap { calls }));
        let result = if calls > 0 { append().map(drop) } else { Ok(()) };
        result.inspect_err(|_| _ = self.unlogged_reads.fetch_add(calls, Ordering::Relaxed))
    }

    fn read(
        &self,
        tool: &Tool,
        handler: &ReadHandler,
        caller: &Caller,
        arguments: Object,
        noted: &mut Summary,
    ) -> Result<Reply, Failure> {
        let arguments = tool.check(arguments)?;
        self.observe_named(&arguments);
        self.observe_scanned(tool, &arguments);
        let mut reading = Reading { kb: self, wiki: self.wiki(), caller, now: self.now(), noted };
        let text = guarded(|| handler(&mut reading, &arguments))?;
        Ok(Reply { text, sync: None })
    }

    /// Logs the completion of a call that changed nothing.
    fn finish_read(
        &self,
        attempt: Result<Attempt, LogError>,
        noted: Summary,
        result: Result<Reply, Failure>,
    ) -> Result<Reply, Failure> {
        let is_required = self.settings.audit.mode == AuditMode::Required;
        let logged = attempt.and_then(|attempt| {
            let event = attempt.completion(result.as_ref().err(), self.now());
            let summary = Summary { resources: attempt.summary.resources, ..noted };
            let entry = Entry::new(event).with_summary(&self.writer, &summary);
            let seq = self.writer.append(self.now(), &entry)?.seq();
            if is_required { self.writer.sync_through(seq) } else { Ok(()) }
        });
        self.signals.sync.wake();
        match logged {
            Err(error) if is_required => return Err(error.into()),
            Ok(()) if self.stand_in.is_none() => {}
            _ => _ = self.unlogged_reads.fetch_add(1, Ordering::Relaxed),
        }
        result
    }
}

/// Turns a bug in a tool into a failed call. A tool only ever touches a draft, so nothing changed.
pub(super) fn guarded<T>(tool: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(tool)).unwrap_or_else(|_| {
        Err(Failure::new(
            Code::Internal,
            "the tool crashed",
            "Report this with the server's messages.",
        ))
    })
}

fn label(text: &str) -> String {
    bounded(text, LABEL_BYTES_MAX)
}

fn bounded(text: &str, bytes_max: usize) -> String {
    let text = mask_credentials(text);
    text[..text.floor_char_boundary(bytes_max)].to_owned()
}

/// The arguments as JSON with credentials masked. Base64 would hide one from the mask and from
/// redaction, so it is left out: the completion holds the decoded file.
fn loggable(arguments: &Object) -> Vec<u8> {
    let is_base64 =
        arguments.get("encoding").is_some_and(|it| it != "text" && it != "" && !it.is_null());
    let mut arguments = Cow::Borrowed(arguments);
    if is_base64 && let Some(content) = arguments.to_mut().get_mut("content") {
        *content = "[base64]".into();
    }
    if arguments.iter().any(|(key, value)| holds_credential(key, value)) {
        mask_object(arguments.to_mut());
    }
    serde_json::to_vec(&arguments).expect("JSON values encode")
}

fn holds_credential(key: &str, value: &Value) -> bool {
    let is_masked = |text: &str| matches!(mask_credentials(text), Cow::Owned(_));
    is_masked(key)
        || match value {
            Value::String(text) => is_masked(text),
            Value::Array(items) => items.iter().any(|item| holds_credential("", item)),
            Value::Object(object) => object.iter().any(|(key, value)| holds_credential(key, value)),
            _ => false,
        }
}

fn mask_object(object: &mut Object) {
    object.values_mut().for_each(mask_value);
    let entries = std::mem::take(object).into_iter();
    *object = entries.map(|(key, value)| (mask_credentials(&key).into_owned(), value)).collect();
}

fn mask_value(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask_credentials(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(mask_value),
        Value::Object(object) => mask_object(object),
        _ => {}
    }
}
