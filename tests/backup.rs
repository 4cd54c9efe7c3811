//! `backup` and `restore`.

use std::fs;

use serde_json::json;

use crate::support::{Ran, Sandbox, files_in, note};

fn backed_up() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_notes(&["m/a", "m/deleted"]);
    sandbox.write("README.txt", "only git has this");
    sandbox.git(&["add", "README.txt"]);
    sandbox.git(&["commit", "-m", "by hand"]);
    sandbox.git(&["tag", "-m", "a tag", "v1"]);
    sandbox.remove("data/m/deleted.md");
    sandbox.write("data/m/a.md", "edited, not committed");
    sandbox.write_notes(&[]);
    assert!(sandbox.ok(&["backup", "--out", "backup.tgz"]).contains("left out: the private key"));
    sandbox
}

#[test]
fn a_backup_under_write_load_restores_to_a_kb_that_verifies() {
    let mut sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("concept_write", note("m/first", "text"));
    let archives = ["one", "two", "three"];
    std::thread::scope(|scope| {
        let backups = scope.spawn(|| archives.map(|name| sandbox.ok(&["backup", "--out", name])));
        for number in (0..).take_while(|_| !backups.is_finished()) {
            server.call("concept_write", note(&format!("m/p{number}"), "text"));
        }
    });
    server.close();
    for name in archives {
        sandbox.kb = sandbox.outside(&format!("from-{name}"));
        sandbox.ok(&["restore", name]);
        sandbox.ok(&["audit", "verify", "--strict"]);
        assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
        sandbox.git(&["fsck", "--strict"]);
        assert!(sandbox.exists("data/m/first.md"));
    }
}

#[test]
fn a_restore_over_the_old_path_is_a_fork_with_the_same_files_and_commits() {
    let sandbox = backed_up();
    let state = || {
        (
            sandbox.visible_files(),
            sandbox.git(&["show-ref", "--head"]),
            sandbox.git(&["status", "--short"]),
        )
    };
    let (before, old) = (state(), sandbox.json(&["audit", "checkpoint"]));
    sandbox.write_notes(&["m/later"]);
    sandbox.run(&["restore", "backup.tgz"]).fails_with("is not empty");
    sandbox.remove("");
    let restored = sandbox.json(&["restore", "backup.tgz"]);
    assert!(restored["head"] == old && restored["log_id"] != old["log_id"], "{restored}");
    assert_eq!(state(), before);
    assert!(!sandbox.ok(&["audit", "verify", "--strict"]).contains("note"));
    assert_eq!(sandbox.serve().call("search", json!({"query": "edited"}))["total"], 1);
}

#[test]
fn without_the_key_the_next_start_records_a_break() {
    let sandbox = backed_up();
    sandbox.remove("../home/.local");
    sandbox.remove("");
    assert!(sandbox.ok(&["restore", "backup.tgz"]).contains("key is not here"));
    sandbox.ok(&["audit", "verify", "--strict"]);
    sandbox.write_notes(&["m/b"]);
    sandbox.run(&["audit", "verify"]).fails_with("key_missing");
}

#[test]
fn a_bad_archive_is_refused_and_leaves_nothing() {
    let mut sandbox = backed_up();
    sandbox.kb = sandbox.outside("new");
    let refused = |words| {
        sandbox.run(&["restore", "bad"]).fails_with(words);
        assert!(!sandbox.kb.exists());
    };
    let good = fs::read(sandbox.outside("backup.tgz")).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for bytes in [&flipped[..], &good[..good.len() - 4], b"text", b""] {
        fs::write(sandbox.outside("bad"), bytes).unwrap();
        refused("cannot be restored");
    }

    let tar = |args: &[&str]| Ran::of(sandbox.isolated("tar").args(args)).success();
    tar(&["-xzf", "backup.tgz"]);
    let seed =
        fs::read_to_string(sandbox.outside("home/.local/share/cartographer/signing.key")).unwrap();
    assert!(!fs::read_to_string(sandbox.outside("manifest.json")).unwrap().contains(seed.trim()));
    tar(&[
        "-czPf",
        "bad",
        "manifest.json",
        "log",
        "--transform=s,^git.pack,../escaped,",
        "git.pack",
    ]);
    refused("which no backup does");
    let (name, segment) = files_in(&sandbox.outside("log")).remove(0);
    fs::write(sandbox.outside("log").join(name), &segment[..segment.len() / 2]).unwrap();
    tar(&["-czf", "bad", "manifest.json", "log", "git.pack"]);
    refused("is bad");
}
