//! Pages that replace or contradict each other.

use serde_json::json;

use crate::support::{Sandbox, note};

#[test]
fn superseding_sets_its_keys_and_no_other_byte() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("concept_write", note("ops/new", ""));
    sandbox.write("data/ops/old.md", "---\r\nstatus: live # or not\r\ntype: 'Note'\r\n---\r\nText");
    let pair = |target| json!({"source_id": "ops/old", "target_id": target, "reason": "moved on"});
    server.refused("supersede", pair("ops/old"), "invalid_argument");
    server.refused("supersede", pair("ops/none"), "not_found");
    let said = server.call("supersede", pair("ops/new"));
    assert!(said.as_str().unwrap().starts_with("superseded ops/old → ops/new\n"));
    assert_eq!(
        sandbox.read("data/ops/old.md"),
        "---\r\nstatus: superseded # or not\r\ntype: 'Note'\r\nsuperseded_by: ops/new\r\n\
        supersede_reason: moved on\r\n---\r\nText"
    );
}

#[test]
fn a_contradiction_blocks_until_it_is_resolved() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("concept_write", note("ops/a", ""));
    let full = json!({"type": "Contradiction", "title": "Two\nports", "contradiction_kind": "fact",
        "involves": ["ops/a", "ops/b"], "reason": "53 or 54"});
    let bare = json!({"type": "Contradiction", "involves": "ops/c", "resolution_status": ""});
    for (id, frontmatter) in [("doubts/port", full), ("doubts/bare", bare)] {
        server.call("concept_write", json!({"id": id, "frontmatter": frontmatter, "body": ""}));
    }
    assert_eq!(
        server.call("contradiction_report", json!({"scope": "dou"})),
        "- doubts/bare [open]: bare involves: ops/c\n\
        - doubts/port [open]: Two ports (fact) involves: ops/a, ops/b"
    );
    let blocker = json!({"path": "doubts/port.md", "involves": ["ops/a", "ops/b"], "kind": "fact",
        "reason": "53 or 54"});
    let gate = |id| json!({"changed_ids": [id]});
    assert_eq!(
        server.call("commit_gate", gate("ops/a")),
        json!({"pass": false, "blockers": [blocker]})
    );
    assert_eq!(server.call("commit_gate", gate("ops/c"))["pass"], false);
    assert_eq!(server.call("commit_gate", gate("ops"))["pass"], true);
    server.refused("commit_gate", json!({"changed_ids": []}), "invalid_argument");

    let resolve =
        |id| json!({"contradiction_id": id, "resolution": "It is 53", "reason": "checked"});
    server.refused("conflict_resolve", resolve("ops/a"), "invalid_argument");
    server.call("conflict_resolve", resolve("doubts/port"));
    server.refused("conflict_resolve", resolve("doubts/port"), "invalid_argument");
    let page = sandbox.read("data/doubts/port.md");
    assert!(page.contains("resolution_status: resolved\nresolution: It is 53\nresolution_date: "));
    assert!(page.ends_with("resolution_reason: checked\n---\n"), "{page}");
    assert_eq!(server.call("commit_gate", gate("ops/a")), json!({"pass": true, "blockers": []}));
    for (status, lines) in [("open", 1), ("resolved", 1), ("*", 2)] {
        let report = server.call("contradiction_report", json!({"status": status}));
        assert_eq!(report.as_str().unwrap().matches("- doubts/").count(), lines);
    }
}

#[test]
fn operators_tools_are_not_offered_as_read_only() {
    let sandbox = Sandbox::new();
    let command = sandbox.command(&["serve", "--init", "--tools-profile", "full"]);
    let listed = crate::support::Client::start(command, "test").request("tools/list", json!({}));
    for name in ["commit_gate", "contradiction_report", "reindex"] {
        let tool =
            listed["result"]["tools"].as_array().unwrap().iter().find(|it| it["name"] == name);
        assert!(tool.unwrap()["annotations"].is_null(), "{name}");
    }
}
