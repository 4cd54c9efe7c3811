//! The projection against the real `git` program.

mod checkout;
mod commits;
mod people;
mod recovery;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use cartographer_engine::log::signing::SigningKey;
use cartographer_engine::log::{Entry, FileStorage, Opened, Role, Writer};
use cartographer_engine::wiki::journal;
use cartographer_schemas::event::{
    Call, Caller, Cause, Completion, Effect, Event, Outcome, Summary, Transport,
};
use cartographer_schemas::ids::CallId;
use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;

use super::{Checkout, GitProjection};
use crate::Projection;
use Op::{Insert, Move, Put, Remove, Script};

#[derive(Clone, Copy)]
enum Op<'a> {
    Put(&'a str, &'a str),
    Script(&'a str, &'a str),
    Move(&'a str, &'a str),
    Remove(&'a str),
    Insert(&'a str, &'a str),
}

/// A KB with a real log, whose files are placed as the server would place them.
struct Kb {
    _folder: TempDir,
    root: PathBuf,
    writer: Writer,
    checkout: Arc<Checkout>,
    projection: GitProjection,
    /// The date of the next record. It is long past, so any git command comes after it.
    clock: Timestamp,
}

impl Kb {
    /// An empty log, in a repository that `prepare` makes.
    fn with(prepare: impl FnOnce(&Path)) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().join("kb");
        let log_dir = root.join(".cartographer/log");
        fs::create_dir_all(&log_dir).unwrap();
        prepare(&root);
        let storage = Arc::new(FileStorage::new(log_dir, folder.path().join("aside")));
        let clock = "2020-02-03T04:05:06Z".parse().unwrap();
        let opened = Opened::check(storage, None, &[], &|_| ()).unwrap();
        let writer = opened.resume(SigningKey::from_bytes(&[1; 32]), [2; 32], None, clock).unwrap();
        let (checkout, projection) = start(&root, &writer);
        Self { _folder: folder, root, writer, checkout, projection, clock }
    }

    /// A KB whose first commit holds `data/index.md` and `data/log.md`.
    fn new() -> Self {
        Self::with(init).initialized()
    }

    fn initialized(mut self) -> Self {
        self.change(
            Cause::Init,
            &[Put("data/index.md", "# KB\n"), Put("data/log.md", "# Log\n\n")],
        );
        self.catch_up();
        self
    }

    fn write(&mut self, id: &str, ops: &[Op]) {
        let summary = Summary { git: self.checkout.target(), ..Summary::default() };
        self.call(id, None, summary, ops);
    }

    fn call(&mut self, id: &str, reason: Option<&str>, mut summary: Summary, ops: &[Op]) {
        let by = Caller {
            principal: "ada".into(),
            user: None,
            token: None,
            client: Some("editor".into()),
            connection: "1".into(),
            flight: None,
            transport: Transport::Stdio,
        };
        let tool = "write".into();
        let call = Call { id: CallId([0; 16]), by, tool, external_tool: None, read_only: false };
        let attempt = Entry::new(Event::Attempt(call.clone()));
        let attempt = self.writer.append(self.clock, &attempt).unwrap().seq();
        let done = Completion { call, attempt, outcome: Outcome::Success, code: None, micros: 1 };
        summary.resources.insert("id".into(), id.into());
        self.append(Event::Completion(done), summary, reason, ops);
    }

    fn edit(&mut self, ops: &[Op]) {
        self.change(Cause::Edit, ops);
    }

    fn change(&mut self, cause: Cause, ops: &[Op]) {
        let summary = Summary { git: self.checkout.target(), ..Summary::default() };
        self.append(Event::Change { cause }, summary, None, ops);
    }

    fn append(&mut self, event: Event, mut summary: Summary, reason: Option<&str>, ops: &[Op]) {
        let mut parts = Vec::new();
        for &op in ops {
            let part = parts.len() as u32;
            if let Put(_, text) | Script(_, text) | Insert(_, text) = op {
                parts.push(self.writer.part(Role::Content, text.as_bytes()));
            }
            summary.effects.push(match op {
                Put(path, _) => Effect::Put { path: path.into(), part, executable: false },
                Script(path, _) => Effect::Put { path: path.into(), part, executable: true },
                Move(from, to) => Effect::Move { from: from.into(), to: to.into() },
                Remove(path) => Effect::Remove { path: path.into() },
                Insert(path, _) => Effect::Insert { path: path.into(), part },
            });
            place(&self.root, op);
        }
        parts.extend(reason.map(|reason| self.writer.part(Role::Reason, reason.as_bytes())));
        let entry = Entry::new(event).with(parts).with_summary(&self.writer, &summary);
        self.writer.append(self.clock, &entry).unwrap();
        self.clock += SignedDuration::from_secs(1);
    }

    fn try_catch_up(&mut self) -> Result<(), String> {
        self.writer.sync().unwrap();
        self.projection.catch_up(self.writer.log()).map_err(|error| error.to_string())
    }

    fn catch_up(&mut self) {
        self.try_catch_up().unwrap();
    }

    fn restart(&mut self) {
        self.writer.sync().unwrap();
        (self.checkout, self.projection) = start(&self.root, &self.writer);
    }

    fn cursor_file(&self) -> PathBuf {
        self.root.join(".cartographer/cache/git.cursor")
    }

    fn replace_repository(&mut self) {
        fs::remove_dir_all(self.root.join(".git")).unwrap();
        init(&self.root);
        self.restart();
    }

    fn git(&self, arguments: &str) -> String {
        git(&self.root, arguments)
    }

    /// Each commit's subject and changes, oldest first, without the first commit.
    fn history(&self) -> Vec<String> {
        let log = self.git("log --reverse --min-parents=1 --name-status -M --format=%x00%s:");
        let words = |commit: &str| commit.split_whitespace().collect::<Vec<_>>().join(" ");
        log.split('\0').skip(1).map(words).collect()
    }

    #[track_caller]
    fn assert_clean(&self) {
        assert_eq!(self.git("status --porcelain"), "");
        self.git("fsck --strict --full");
    }
}

fn start(root: &Path, writer: &Writer) -> (Arc<Checkout>, GitProjection) {
    let checkout = Arc::new(Checkout::open(root));
    let cache = root.join(".cartographer/cache");
    (checkout.clone(), GitProjection::open(checkout, &cache, writer.log()).unwrap())
}

fn init(root: &Path) {
    Checkout::init(root).unwrap();
    configure(root);
}

/// libgit2 reads the machine's configuration, so the repository overrides whatever matters.
fn configure(root: &Path) {
    let mut config = git2::Repository::open(root).unwrap().config().unwrap();
    let settings = [
        ("user.name", "Grace"),
        ("user.email", "grace@example.com"),
        ("core.autocrlf", "false"),
        ("core.attributesFile", "/dev/null"),
        ("gc.auto", "0"),
    ];
    for (key, value) in settings {
        config.set_str(key, value).unwrap();
    }
}

fn place(root: &Path, op: Op) {
    let ready = |path| {
        let file = root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        file
    };
    match op {
        Put(path, text) | Script(path, text) => {
            let mode = if matches!(op, Script(..)) { 0o755 } else { 0o644 };
            fs::write(ready(path), text).unwrap();
            fs::set_permissions(ready(path), fs::Permissions::from_mode(mode)).unwrap();
        }
        Move(from, to) => fs::rename(root.join(from), ready(to)).unwrap(),
        Remove(path) => {
            _ = fs::remove_file(root.join(path));
            _ = fs::remove_dir(root.join(path).parent().unwrap());
        }
        Insert(path, entry) => {
            let new = journal::insert(&fs::read(ready(path)).unwrap(), entry.as_bytes());
            fs::write(ready(path), new).unwrap();
        }
    }
}

fn try_git(folder: &Path, arguments: &str) -> Output {
    Command::new("git")
        .current_dir(folder)
        .args(arguments.split(' '))
        .env_clear()
        .env("PATH", env!("PATH"))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .output()
        .unwrap()
}

#[track_caller]
fn git(folder: &Path, arguments: &str) -> String {
    let output = try_git(folder, arguments);
    let text = String::from_utf8(output.stdout).unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "git {arguments}: {text}{errors}");
    text
}
