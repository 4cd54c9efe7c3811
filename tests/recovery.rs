//! Crashes, and logs or keys that are cut, lost, moved or copied.

use std::fs;

use serde_json::json;

use crate::support::{Client, Ran, Sandbox, note};

fn write_and_close(sandbox: &Sandbox, id: &str) {
    let mut server = sandbox.serve();
    server.call("concept_write", note(id, "text"));
    server.close();
}

fn log_status(sandbox: &Sandbox) -> serde_json::Value {
    let mut server = sandbox.serve();
    let status = server.call("kb_status", json!({}))["log"].take();
    server.close();
    status
}

#[test]
fn a_torn_tail_is_set_aside_and_reported() {
    let sandbox = Sandbox::new();
    sandbox.serve().call("concept_write", note("m/a", "text"));
    let segment = &sandbox.segments()[0];
    let mut bytes = fs::read(segment).unwrap();
    let end = bytes.iter().rposition(|&byte| byte != 0).unwrap() + 9;
    bytes[end..end + 4].copy_from_slice(b"torn");
    fs::write(segment, &bytes[..bytes.len() - 5]).unwrap();
    sandbox.ok(&["audit", "verify"]);

    assert!(log_status(&sandbox)["recovered"].as_str().unwrap().contains("torn tail"));
    write_and_close(&sandbox, "m/b");
    assert_eq!(fs::read_dir(sandbox.kb.join(".cartographer/set-aside")).unwrap().count(), 1);
    assert!(!sandbox.ok(&["audit", "verify"]).contains("note"));
}

#[test]
fn after_a_crash_an_old_or_empty_file_never_undoes_a_write_but_an_edit_stands() {
    let sandbox = Sandbox::new();
    write_and_close(&sandbox, "m/old");
    let old = sandbox.read("data/m/old.md");
    let mut server = sandbox.serve();
    server.call("concept_write", json!({"id": "m/old", "body": "new", "mode": "overwrite"}));
    ["m/empty", "m/lost", "m/edited"]
        .iter()
        .for_each(|id| _ = server.call("concept_write", note(id, "new")));
    drop(server);
    sandbox.remove(".cartographer/cache");
    sandbox.write("data/m/old.md", old);
    sandbox.write("data/m/empty.md", "");
    sandbox.remove("data/m/lost.md");
    sandbox.write("data/m/edited.md", "by hand");

    let mut server = sandbox.serve();
    assert_eq!(server.call("concept_read", json!({"id": "m/edited"}))["body"], "by hand");
    for name in ["old", "empty", "lost"] {
        assert_eq!(sandbox.read(&format!("data/m/{name}.md")), "---\ntype: Note\n---\nnew\n");
    }
}

#[test]
fn a_cut_or_corrupt_log_serves_reads_refuses_writes_and_is_left_untouched() {
    let harms: [fn(&mut Vec<u8>); 3] =
        [|log| log.truncate(log.len() / 2), |log| log[700] ^= 1, Vec::clear];
    for harm in harms {
        let sandbox = Sandbox::new();
        write_and_close(&sandbox, "m/a");
        let segment = &sandbox.segments()[0];
        let mut bytes = fs::read(segment).unwrap();
        harm(&mut bytes);
        fs::write(segment, &bytes).unwrap();

        let mut server = sandbox.serve();
        assert_eq!(server.call("search", json!({"query": "text"}))["total"], 1);
        assert!(server.call("kb_status", json!({}))["log"]["damage"].is_string());
        server.refused("concept_history", json!({"id": "m/a"}), "log_damaged");
        assert!(
            server.refused("concept_write", note("m/b", ""), "log_damaged")["action"]
                .as_str()
                .unwrap()
                .contains("recover")
        );
        server.close();
        assert_eq!(fs::read(segment).unwrap(), bytes);
        sandbox.run(&["audit", "verify"]).fails_with("is bad");
    }
}

#[test]
fn a_lost_key_or_log_locks_nobody_out_and_is_a_break() {
    for (lost, cause) in [("../home/.local", "key_missing"), (".cartographer", "log_missing")] {
        let sandbox = Sandbox::new();
        write_and_close(&sandbox, "m/a");
        sandbox.remove(lost);
        write_and_close(&sandbox, "m/b");
        assert!(log_status(&sandbox)["breaks"][0].as_str().unwrap().starts_with(cause));
        assert_eq!(sandbox.serve().call("concept_list", json!({}))["count"], 2);
        sandbox.run(&["audit", "verify"]).fails_with(cause);
    }
}

#[test]
fn a_moved_log_goes_on_and_a_copied_one_forks() {
    let mut sandbox = Sandbox::new();
    write_and_close(&sandbox, "m/a");
    let id = log_status(&sandbox)["id"].take();
    fs::rename(&sandbox.kb, sandbox.outside("moved")).unwrap();
    sandbox.kb = sandbox.outside("moved");
    assert_eq!(log_status(&sandbox)["id"], id);
    Ran::of(sandbox.isolated("cp").args(["-a", "moved", "copy"])).success();
    sandbox.kb = sandbox.outside("copy");
    assert_ne!(log_status(&sandbox)["id"], id);
    for name in ["copy", "moved"] {
        sandbox.kb = sandbox.outside(name);
        write_and_close(&sandbox, "m/b");
        assert!(!sandbox.ok(&["audit", "verify"]).contains("note"));
    }
}

#[test]
fn a_configured_key_takes_over_without_a_break() {
    let sandbox = Sandbox::new();
    write_and_close(&sandbox, "m/a");
    let first_key = log_status(&sandbox)["public_key"].take();
    let mut command = sandbox.command(&["serve"]);
    command.env("CARTOGRAPHER_AUDIT_KEY", "07".repeat(32));
    let mut server = Client::start(command, "test");
    assert_ne!(server.call("kb_status", json!({}))["log"]["public_key"], first_key);
    server.close();
    sandbox.run(&["call", "map_list"]).fails_with("configured key");
    sandbox.ok(&["audit", "verify", "--public-key", first_key.as_str().unwrap()]);
}

#[test]
fn git_clean_spares_the_log() {
    let sandbox = Sandbox::new();
    write_and_close(&sandbox, "m/a");
    sandbox.git(&["clean", "-xfd"]);
    write_and_close(&sandbox, "m/b");
    sandbox.ok(&["audit", "verify"]);
}
