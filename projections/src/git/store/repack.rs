//! Merging the small packs and loose objects that batches leave behind.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};

use git2::Repository;

/// The limit of `git gc --auto`.
const PACKS_MAX: usize = 50;
/// In one of the 256 folders, so about 2,000 in all.
const LOOSE_SAMPLE_MAX: usize = 8;
const BATCHES_BETWEEN_LOOKS: u32 = 16;

/// Runs `git repack` in the background when it is due. One still running at exit finishes alone.
#[derive(Default)]
pub struct Repacker {
    batches: u32,
    running: Option<JoinHandle<()>>,
}

impl Repacker {
    pub fn after_batch(&mut self, repository: &Repository) {
        let look = self.batches == 0 && self.running.as_ref().is_none_or(JoinHandle::is_finished);
        self.batches = (self.batches + 1) % BATCHES_BETWEEN_LOOKS;
        if look && is_due(&repository.commondir().join("objects")) && is_allowed(repository) {
            let git_dir = repository.path().to_owned();
            self.running = Some(thread::spawn(move || repack(&git_dir)));
        }
    }
}

fn is_due(objects: &Path) -> bool {
    let files = |folder| fs::read_dir(objects.join(folder)).into_iter().flatten().flatten();
    let packs = files("pack").filter(|file| file.path().extension() == Some("pack".as_ref()));
    packs.count() > PACKS_MAX || files("17").count() > LOOSE_SAMPLE_MAX
}

fn is_allowed(repository: &Repository) -> bool {
    repository.config().and_then(|config| config.get_i64("gc.auto")).ok() != Some(0)
}

/// A geometric repack leaves large packs alone, so its cost follows what is new.
fn repack(git_dir: &Path) {
    let status = Command::new("git")
        .arg("--git-dir")
        .arg(git_dir)
        .args(["repack", "-d", "-l", "-n", "-q", "--geometric=2", "--no-write-bitmap-index"])
        .args(["--threads=1", "--window-memory=16m"])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    if !status.as_ref().is_ok_and(|status| status.success()) {
        tracing::warn!(?status, "`git repack` failed; run `git gc` in the KB to keep it fast");
    }
}
