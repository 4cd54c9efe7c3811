//! A full disk, a read-only folder, a clock that steps back, and a person busy with git.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::thread;

use serde_json::json;

use crate::support::{Client, Ran, Sandbox, eventually, note};

/// A small file system in memory under the KB.
struct Volume(PathBuf);

impl Volume {
    fn mount(sandbox: &mut Sandbox) -> Self {
        let volume = Self(sandbox.outside("volume"));
        fs::create_dir(&volume.0).unwrap();
        Ran::of(
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=8m", "tmpfs"]).arg(&volume.0),
        )
        .success();
        sandbox.kb = volume.0.join("wiki");
        volume
    }

    fn remount(&self, option: &str) {
        Ran::of(Command::new("mount").args(["-o", &format!("remount,{option}")]).arg(&self.0))
            .success();
    }

    fn fill(&self) {
        fs::write(self.0.join("filler"), vec![1; 8 << 20]).unwrap_err();
    }

    fn free(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn noise(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(bytes as u64);
    (0..bytes).map(|_| random.alphanumeric()).collect()
}

#[test]
#[ignore = "needs the right to mount a tmpfs"]
fn a_full_disk_refuses_writes_serves_reads_and_goes_on_once_there_is_room() {
    let mut sandbox = Sandbox::new();
    let volume = Volume::mount(&mut sandbox);
    let mut server = sandbox.serve();
    server.call("concept_write", note("m/first", "text"));
    volume.fill();
    // The log has padding left, so this is logged, and its file must wait.
    server.call("concept_write", note("m/second", &noise(20_000)));
    assert_eq!(server.call("kb_status", json!({}))["projections"]["tree"]["lag"], 1);
    server.refused("concept_write", note("m/refused", &noise(900_000)), "unavailable");
    (0..2000).for_each(|_| assert_eq!(server.call("concept_list", json!({}))["count"], 2));

    volume.free();
    server.call("concept_write", note("m/third", "text"));
    server.close();
    assert_eq!(
        sandbox.git(&["ls-files", "data/m"]),
        "data/m/first.md\ndata/m/second.md\ndata/m/third.md\n"
    );
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    sandbox.ok(&["audit", "verify", "--strict"]);
}

#[test]
#[ignore = "needs the right to mount a tmpfs"]
fn a_kb_that_cannot_be_written_at_start_serves_reads_until_it_can() {
    let harms: [[fn(&Volume); 2]; 2] =
        [[Volume::fill, Volume::free], [|it| it.remount("ro"), |it| it.remount("rw")]];
    for [harm, mend] in harms {
        let mut sandbox = Sandbox::new();
        let volume = Volume::mount(&mut sandbox);
        let mut server = sandbox.serve();
        server.call("concept_write", note("m/a", "quokka"));
        server.close();
        harm(&volume);
        let mut server = sandbox.serve();
        assert_eq!(server.call("search", json!({"query": "quokka"}))["total"], 1);
        server.refused("concept_write", note("m/b", ""), "unavailable");
        mend(&volume);
        eventually(|| server.try_call("concept_write", note("m/b", "")).is_ok());
        server.close();
        assert!(
            sandbox
                .ok(&["audit", "verify", "--strict"])
                .contains("while the log could not be written")
        );
    }
}

#[test]
#[ignore = "needs faketime"]
fn the_clock_may_step_back() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("concept_write", note("m/now", ""));
    server.close();
    let mut command = sandbox.isolated("faketime");
    command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").args([
        "2020-02-03",
        env!("CARGO_BIN_EXE_cartographer"),
        "serve",
        "--kb",
    ]);
    command.arg(&sandbox.kb);
    let mut server = Client::start(command, "test");
    server.call("concept_write", note("m/then", ""));
    server.close();
    let earlier = sandbox.ok(&["log", "--until", "2021-01-01"]);
    assert!(earlier.contains("m/then") && !earlier.contains("m/now"), "{earlier}");
    assert_eq!(sandbox.git(&["rev-list", "--count", "HEAD"]), "3\n");
    sandbox.ok(&["audit", "verify", "--strict"]);
}

#[test]
fn a_person_using_git_while_writes_run_loses_none_of_them() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("concept_write", note("m/shared", "text"));
    eventually(|| sandbox.git(&["rev-list", "--count", "--all"]) == "2\n");
    let commands: [&[&str]; 9] = [
        &["checkout", "-B", "side"],
        &["commit", "-am", "by hand"],
        &["stash", "--include-untracked"],
        &["checkout", "main"],
        &["stash", "pop"],
        &["rebase", "side"],
        &["rebase", "--abort"],
        &["reset", "--hard"],
        &["clean", "-xfd"],
    ];
    let mut acknowledged = Vec::new();
    thread::scope(|scope| {
        let person = scope.spawn(|| {
            for args in commands.iter().cycle().take(45) {
                sandbox.write("data/m/shared.md", args.join(" "));
                // Git may refuse, because of a lock or a dirty tree; a person just goes on.
                let mut git = sandbox.isolated("git");
                git.current_dir(&sandbox.kb)
                    .args(["-c", "user.name=p", "-c", "user.email=p@example.com"])
                    .args(*args)
                    .output()
                    .unwrap();
                thread::sleep(std::time::Duration::from_millis(30));
            }
        });
        for number in (0..).take_while(|_| !person.is_finished()) {
            match server
                .try_call("concept_write", note(&format!("m/p{number}"), &format!("body {number}")))
            {
                Ok(written) => acknowledged.push((number, written["seq"].clone())),
                Err(failure) => assert_eq!(failure["operationPerformed"], false, "{failure}"),
            }
            thread::sleep(std::time::Duration::from_millis(10));
        }
    });
    // The person may have deleted a page since, as is their right, but never its history.
    assert!(!acknowledged.is_empty());
    for (number, seq) in acknowledged {
        assert_eq!(
            server.call("concept_read", json!({"id": format!("m/p{number}"), "at": seq}))["body"],
            format!("body {number}\n")
        );
    }
    server.close();
    sandbox.git(&["fsck", "--strict"]);
    sandbox.ok(&["audit", "verify"]);
}
