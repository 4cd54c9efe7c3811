//! A KB reduced to its log, and what the suites share.

mod crashes;
mod verifying;
mod writing;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cartographer_engine::log::signing::{SigningKey, public_key};
use cartographer_engine::log::{Entry, FileStorage, Opened, Writer};
use cartographer_schemas::audit::Line;
use cartographer_schemas::event::{Call, Caller, Completion, Event, Outcome, Summary, Transport};
use cartographer_schemas::ids::{CallId, Seq};
use jiff::{SignedDuration, Timestamp};
use tempfile::{TempDir, tempdir};

use super::{AuditProjection, AuditSettings, Report, verify};
use crate::Projection;

/// Every file under a folder, by its path there.
type Files = std::collections::BTreeMap<PathBuf, Vec<u8>>;

fn key() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

fn go_sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/go-audit").join(name)
}

fn go_key() -> cartographer_schemas::ids::PublicKey {
    fs::read_to_string(go_sample("public-key.hex")).unwrap().trim().parse().unwrap()
}

fn files(dir: &Path) -> Files {
    let mut found = Files::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            found.extend(files(&entry.path()).into_iter().map(|(it, text)| (name.join(it), text)));
        } else {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}

/// Makes `dir` hold just these files.
fn restore(dir: &Path, files: &Files) {
    fs::remove_dir_all(dir).unwrap();
    fs::create_dir(dir).unwrap();
    for (name, bytes) in files {
        fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
        fs::write(dir.join(name), bytes).unwrap();
    }
}

/// A folder with an audit file and its archive.
struct Output {
    dir: TempDir,
    settings: AuditSettings,
}

impl Output {
    fn new(is_default: bool, max_segment_bytes: u64) -> Self {
        let dir = tempdir().unwrap();
        let path = dir.path().join("audit.jsonl");
        let (archive_dir, retention_days) = (None, 0);
        let settings =
            AuditSettings { path, is_default, archive_dir, max_segment_bytes, retention_days };
        Self { dir, settings }
    }

    fn files(&self) -> Files {
        files(self.dir.path())
    }

    fn restore(&self, files: &Files) {
        restore(self.dir.path(), files);
    }

    fn segments(&self) -> Vec<PathBuf> {
        let is_segment = |name: &PathBuf| name.to_str().unwrap().contains("Z.");
        self.files().into_keys().filter(is_segment).map(|it| self.dir.path().join(it)).collect()
    }

    fn verified(&self) -> Report {
        let (path, archive_dir) = (&self.settings.path, self.settings.archive_dir.as_deref());
        verify(path, archive_dir, &[go_key(), public_key(&key())], true).unwrap()
    }

    fn lines(&self) -> Vec<Line> {
        self.verified().events.iter().map(|it| serde_json::from_str(it.get()).unwrap()).collect()
    }
}

struct Kb {
    dir: TempDir,
    cache: TempDir,
    writer: Writer,
}

impl Kb {
    fn new(seed: u8) -> Self {
        Self::resume(tempdir().unwrap(), seed)
    }

    fn resume(dir: TempDir, seed: u8) -> Self {
        let storage = Arc::new(FileStorage::new(dir.path().into(), dir.path().join("aside")));
        let opened = Opened::check(storage, None, &[], &|_| ()).unwrap();
        let writer = opened.resume(key(), [seed; 32], None, time(0)).unwrap();
        Self { dir, cache: tempdir().unwrap(), writer }
    }

    fn new_call(&self) -> Call {
        let by = Caller {
            principal: "alice".into(),
            user: None,
            token: None,
            client: None,
            connection: "1".into(),
            flight: None,
            transport: Transport::Cli,
        };
        let id = CallId(self.writer.random());
        Call { id, by, tool: "concept_write".into(), external_tool: None, read_only: false }
    }

    fn append(&self, event: Event) -> Seq {
        let resources = [("id".into(), "notes/<a>".into())].into();
        let summary = Summary { resources, ..Summary::default() };
        let entry = Entry::new(event).with_summary(&self.writer, &summary);
        self.writer.append(time(self.writer.chain().last.head.seq), &entry).unwrap().seq()
    }

    fn complete(&self, call: Call, attempt: Seq) {
        let (outcome, code, micros) = (Outcome::Success, None, 2500);
        self.append(Event::Completion(Completion { call, attempt, outcome, code, micros }));
    }

    fn call(&self, times: usize) -> &Self {
        for _ in 0..times {
            let call = self.new_call();
            self.complete(call.clone(), self.append(Event::Attempt(call)));
        }
        self.writer.sync().unwrap();
        self
    }

    fn open(&self, output: &Output) -> Result<AuditProjection, crate::ProjectionError> {
        let settings = output.settings.clone();
        AuditProjection::open(settings, "wiki", key(), self.cache.path(), self.writer.log())
    }

    /// What a process that starts, catches up and stops does.
    fn project(&self, output: &Output) {
        let mut projection = self.open(output).unwrap();
        projection.catch_up(self.writer.log()).unwrap();
        projection.close().unwrap();
        assert_eq!(projection.cursor(), self.writer.durable());
    }

    fn lose_cursor(&self) -> &Self {
        restore(self.cache.path(), &Files::new());
        self
    }
}

fn time(tick: u64) -> Timestamp {
    let start: Timestamp = "2031-02-03T04:05:06Z".parse().unwrap();
    start + SignedDuration::from_millis(250 * tick as i64)
}
