//! Everything but the log can be thrown away.

use serde_json::json;

use crate::batches::fifty_pages;
use crate::support::{Sandbox, files_in, note};

#[test]
fn replay_gives_the_same_bytes_commits_search_results_and_audit_lines() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("map_create", json!({"name": "ops", "title": "Ops", "reason": "a new\nmap"}));
    server.call("concept_batch", fifty_pages("ops"));
    sandbox.write("data/ops/p1.md", "---\r\ntype: Note\r\n---\r\ntext by hand\r\n");
    server.call(
        "concept_write",
        json!({"id": "ops/p1", "frontmatter": {"type": "Plan"}, "mode": "overwrite"}),
    );
    server.call("concept_delete", json!({"id": "ops/p2"}));
    server.call("concept_write", note("ops/x/y", "more text, more text"));
    let search = json!({"query": "text", "limit": 100});
    let found = server.call("search", search.clone());
    server.close();
    let state = || {
        (
            sandbox.visible_files(),
            sandbox.git(&["log", "--format=%H"]),
            sandbox.read(".cartographer/cache/audit.jsonl"),
        )
    };
    let before = state();

    ["data", ".git", ".cartographer/cache"].iter().for_each(|path| sandbox.remove(path));
    sandbox.ok(&["replay"]);
    assert_eq!(state(), before);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    assert_eq!(sandbox.serve().call("search", search), found);
}

#[test]
fn replay_sets_a_differing_file_aside_and_names_it() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("concept_write", note("m/a", "logged"));
    server.close();
    sandbox.write("data/m/a.md", "never seen by the log");
    sandbox.write("data/m/new.md", "new");
    assert!(
        sandbox
            .ok(&["replay", "--projection", "tree"])
            .starts_with("data/m/a.md differed from the log")
    );
    assert!(sandbox.read("data/m/a.md").ends_with("logged\n") && sandbox.exists("data/m/new.md"));
    assert_eq!(
        files_in(&sandbox.kb.join(".cartographer/set-aside"))[0].1,
        b"never seen by the log"
    );
}

#[test]
fn a_running_server_steps_aside_for_a_replay_and_goes_on() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("concept_batch", fifty_pages("m"));
    sandbox.remove("data");
    assert!(
        server.refused("concept_write", note("m/late", ""), "unavailable")["action"]
            .as_str()
            .unwrap()
            .contains("replay")
    );
    sandbox.ok(&["replay"]);
    server.call("concept_write", note("m/late", ""));
    assert_eq!(server.call("concept_list", json!({}))["count"], 51);
}

#[test]
fn damaged_caches_are_rebuilt_unasked() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("concept_batch", fifty_pages("m"));
    let found = server.call("search", json!({"query": "text"}));
    server.close();
    let cache = sandbox.kb.join(".cartographer/cache");
    for (name, mut bytes) in files_in(&cache) {
        bytes.iter_mut().step_by(7).for_each(|byte| *byte ^= 0x55);
        std::fs::write(cache.join(name), bytes).unwrap();
    }
    let mut server = sandbox.serve();
    assert_eq!(server.call("search", json!({"query": "text"})), found);
    server.call("concept_write", note("m/late", ""));
    server.close();
    assert_eq!(sandbox.git(&["rev-list", "--count", "HEAD"]), "3\n");
    assert_eq!(sandbox.read(".cartographer/cache/audit.jsonl").lines().count(), 8);
}
