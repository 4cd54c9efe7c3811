//! The walk-through of `docs/history.md`: a rogue client, and one command for each question.

use std::fs;

use serde_json::{Value, json};

use crate::history::{column, edit};
use crate::support::{Client, Sandbox, files_in, note};

fn lines_of(output: &str) -> Value {
    output.lines().rev().map(|line| line.parse::<Value>().unwrap()).collect()
}

fn build_wiki(ann: &mut Client) {
    ann.call("map_create", json!({"name": "ops", "title": "Ops"}));
    ann.call("concept_write", note("ops/dns", "Primary: ns1\nSecondary: ns2\nTTL: 300\n"));
    ann.call("concept_write", note("ops/backup", "Nightly.\nKept for a week.\n"));
    ann.call("concept_write", note("ops/runbook", "See [[ops/backup]].\nCall the pager.\n"));
    ann.call("concept_write", note("ops/vault/keys", "In the safe.\n"));
    ann.call(
        "asset_write",
        json!({"concept_id": "ops/vault", "path": "plan.txt", "content": "left"}),
    );
}

#[test]
fn an_incident_is_seen_and_undone_with_one_command_each() {
    let sandbox = Sandbox::new();
    let (mut ann, mut rogue) = (sandbox.serve_as("ann"), sandbox.serve_as("rogue"));
    build_wiki(&mut ann);
    let (before, calm) = (sandbox.visible_files(), sandbox.operations().pop().unwrap());

    rogue.call("search", json!({"query": "safe"}));
    rogue.call("concept_read", json!({"id": "ops/vault/keys"}));
    edit(&mut rogue, "ops/dns", "ns1", "evil.example");
    edit(&mut ann, "ops/dns", "ns2", "ns3");
    rogue.call("concept_move", json!({"source_id": "ops/backup", "target_id": "ops/old"}));
    edit(&mut ann, "ops/old", "week", "month");
    edit(&mut ann, "ops/runbook", "pager", "desk");
    rogue.call("concept_delete", json!({"id": "ops/vault/keys"}));
    rogue.call("concept_delete", json!({"id": "ops/vault", "force": true}));
    rogue.call("concept_write", note("ops/spam", "Buy now."));
    let end = sandbox.operations().pop().unwrap();
    let (since, until) = (calm["at"].as_str().unwrap(), end["at"].as_str().unwrap());

    // Who changed this, when, from what to what, and why?
    let history = sandbox.ok(&["call", "concept_history", r#"{"id": "ops/dns", "diff": true}"#]);
    let revisions = history.parse::<Value>().unwrap()["revisions"].take();
    assert_eq!(column(&revisions, "client"), json!(["ann", "rogue", "ann"]));
    assert_eq!(revisions[1]["reason"], "evil.example");
    assert!(
        revisions[1]["diff"].as_str().unwrap().contains("-Primary: ns1\n+Primary: evil.example\n")
    );

    // What did this agent read and write between two times?
    let calls = lines_of(&sandbox.ok(&[
        "log",
        "--client=rogue",
        "--since",
        since,
        "--until",
        until,
        "--json",
    ]));
    let tools = [
        "search",
        "concept_read",
        "concept_read",
        "concept_patch",
        "concept_move",
        "concept_delete",
        "concept_delete",
        "concept_write",
    ];
    assert_eq!(column(&calls, "tool"), json!(tools));
    assert_eq!(calls[0]["hits"], json!(["ops/vault/keys"]));
    assert_eq!(calls[1]["read"][0]["path"], "data/ops/vault/keys.md");

    // What did the wiki say before?
    sandbox.ok(&["replay", "--at", since, "--out", "before"]);
    assert_eq!(files_in(&sandbox.outside("before")), before);

    // Undo everything this agent did. Only Ann's edits are left.
    sandbox.ok(&["revert", "--client=rogue", "--reason", "incident 7"]);
    let with_edits = before.into_iter().map(|(path, content)| {
        let text = String::from_utf8(content).unwrap();
        (
            path,
            text.replace("ns2", "ns3")
                .replace("week", "month")
                .replace("pager", "desk")
                .into_bytes(),
        )
    });
    assert_eq!(sandbox.visible_files(), with_edits.collect::<Vec<_>>());
    rogue.close();
    ann.close();
    assert!(sandbox.git(&["log", "-1"]).contains("Reason: incident 7"));
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

    // Hand over the evidence, which needs only the public key.
    sandbox.ok(&["audit", "export", "--client=rogue", "--out", "rogue.json"]);
    let key = sandbox.ok(&["audit", "key"]);
    let verify = ["audit", "verify", "--bundle", "rogue.json", "--public-key", key.trim()];
    sandbox.run_outside(&verify).success();
    let bundle: Value = fs::read_to_string(sandbox.outside("rogue.json")).unwrap().parse().unwrap();
    let records = bundle["records"].as_array().unwrap().iter();
    let shown = records.filter_map(|it| it["event"]["completion"]["call"]["tool"].as_str());
    assert_eq!(Vec::from_iter(shown), tools);
    sandbox.ok(&["audit", "verify"]);
}
