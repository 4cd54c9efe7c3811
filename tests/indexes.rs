//! A folder's own files, `index.md` and `log.md`, and deleting a map with them.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, ids, note};

fn serve(sandbox: &Sandbox) -> Client {
    let mut server = sandbox.serve();
    server.call("map_create", json!({"name": "ops", "title": "Ops"}));
    server
}

fn patch(server: &mut Client, path: &str, old: &str, new: &str) -> Value {
    let read = server.call("index_get", json!({"path": path, "with_hash": true}));
    json!({"path": path, "if_match": read["content_hash"], "old_string": old, "new_string": new})
}

/// The lines of a tail, without its headings and blank lines.
fn tail(server: &mut Client, arguments: Value) -> Vec<String> {
    let text = server.call("log_tail", arguments);
    let lines = text.as_str().unwrap().lines();
    lines.filter(|it| !it.is_empty() && !it.starts_with("## ")).map(str::to_owned).collect()
}

#[test]
fn an_index_is_read_verbatim_and_patched_by_its_hash() {
    let sandbox = Sandbox::new();
    let mut server = serve(&sandbox);
    sandbox.write("data/ops/index.md", "\u{feff}---\r\ntitle: Ops\r\n---\r\n# Ops\r\n");
    assert_eq!(
        server.call("index_get", json!({"path": "/ops/"})),
        sandbox.read("data/ops/index.md")
    );
    let mut rename = patch(&mut server, "/ops", "Ops\n", "Run");
    server.refused("index_patch", rename.clone(), "old_string_ambiguous");
    (rename["old_string"], rename["replace_all"]) = (json!("Ops"), json!(true));
    let patched = server.call("index_patch", rename.clone());
    assert_eq!((&patched["path"], &patched["replacements"]), (&json!("ops"), &json!(2)));
    server.refused("index_patch", rename, "stale_write");
    let last_line = patch(&mut server, "ops", "# Run\n", "# Go");
    server.call("index_patch", last_line);
    assert_eq!(sandbox.read("data/ops/index.md"), "\u{feff}---\r\ntitle: Run\r\n---\r\n# Go\r\n");
    let root = patch(&mut server, "", "# Knowledge", "# Our");
    server.call("index_patch", root);
    assert_eq!(tail(&mut server, json!({}))[..2], ["index_patch: (root)", "index_patch: ops"]);

    server.call("concept_write", note("ops/dns/zones", ""));
    let expanded = patch(&mut server, "ops/dns", "# Dns", "x");
    server.refused("index_patch", expanded, "expanded_index");
    sandbox.write("data/loose/index.md", "text");
    let loose = patch(&mut server, "loose", "text", "x");
    server.refused("index_patch", loose, "not_found");
    server.refused("index_get", json!({"path": "ops/dns/zones"}), "not_found");
    server.refused("index_get", json!({"path": "../x"}), "invalid_id");
}

#[test]
fn a_long_index_comes_as_an_outline_in_pieces() {
    let sandbox = Sandbox::new();
    let mut server = serve(&sandbox);
    let text = format!("## Part\n{}\n", "x".repeat(100)).repeat(600);
    sandbox.write("data/index.md", &text);
    let guarded = server.call("index_get", json!({}));
    assert!(guarded["note"].is_string() && guarded["content"].is_null());
    assert_eq!((&guarded["content_bytes"], &guarded["total"]), (&json!(text.len()), &json!(600)));
    let rest = server.call("index_get", json!({"outline": true, "offset": guarded["next_offset"]}));
    assert!(rest["note"].is_null() && rest["outline"].as_array().unwrap().len() == 100);
    assert_eq!(server.call("index_get", json!({"full": true})), text);
}

#[test]
fn log_entries_are_found_by_their_tag_newest_first() {
    let sandbox = Sandbox::new();
    let mut server = serve(&sandbox);
    assert_eq!(server.call("log_tail", json!({}))["entries"], 0);
    for (path, entry) in
        [("/ops/", "one"), ("ops/dns", "two"), ("", "three\n## x"), ("ops", "four")]
    {
        let appended = server.call("log_append", json!({"path": path, "entry": entry}));
        assert_eq!(appended["status"], "appended");
    }
    sandbox.write("data/ops/log.md", "# Log\n\n## 2020-01-01\n\nits own");
    assert_eq!(tail(&mut server, json!({"path": "ops"})), ["its own", "[ops] four", "[ops] one"]);
    assert_eq!(
        tail(&mut server, json!({"n": 1, "offset": 1})),
        ["three", "\\## x", "[truncated at 2 of 4; continue with offset: 2]"]
    );
    server.refused("log_append", json!({"entry": " \n"}), "invalid_argument");
    server.call("log_append", json!({"entry": "x".repeat(100_000)}));
    let long = server.call("log_tail", json!({}));
    assert!(long.as_str().is_some_and(|it| it.len() < 61_000 && it.ends_with("offset: 1]")));

    sandbox.write("data/log.md", b"\xff\xfe#\0");
    server.refused("log_append", json!({"entry": "x"}), "invalid_encoding");
}

#[test]
fn an_adopted_folder_gets_a_log_only_when_asked() {
    let sandbox = Sandbox::with_files(&[("Guides/index.md", "old text"), ("a.md", "")]);
    let mut server = sandbox.serve();
    let edit = patch(&mut server, "Guides", "old", "new");
    server.call("index_patch", edit);
    assert_eq!(sandbox.read("Guides/index.md"), "new text");
    assert!(!sandbox.exists("log.md"));
    server.call("log_append", json!({"entry": "first"}));
    assert!(sandbox.read("log.md").starts_with("# Log\n\n## "));
    assert_eq!(tail(&mut server, json!({})), ["first"]);
}

#[test]
fn a_snapshot_commits_hand_edits() {
    let sandbox = Sandbox::new();
    let mut server = serve(&sandbox);
    sandbox.write("data/new/deep/page.md", "by hand");
    assert_eq!(server.call("snapshot", json!({"message": "v1"}))["status"], "logged");
    assert_eq!(tail(&mut server, json!({})), ["snapshot: v1"]);
    server.close();
    let subjects = sandbox.git(&["log", "-2", "--format=%s"]);
    assert_eq!(subjects, "snapshot\nexternal: data/new/deep/page.md\n");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn reindexing_takes_in_hand_edits_at_once() {
    let sandbox = Sandbox::new();
    let mut server = serve(&sandbox);
    server.call("concept_write", note("ops/gone", "quokka"));
    sandbox.remove("data/ops/gone.md");
    sandbox.write("data/ops/new.md", "quokka");
    assert_eq!(server.call("reindex", json!({}))["updated"], 0);
    assert_eq!(ids(&server.call("search", json!({"query": "quokka"}))), ["ops/new"]);
    let rebuilt = server.call("reindex", json!({"full": true}));
    assert_eq!((&rebuilt["status"], &rebuilt["concepts_indexed"]), (&json!("rebuilt"), &json!(1)));
    assert_eq!(ids(&server.call("search", json!({"query": "quokka"}))), ["ops/new"]);
}

#[test]
fn only_an_empty_map_is_deleted() {
    let sandbox = Sandbox::new();
    let mut server = serve(&sandbox);
    server.call("concept_write", note("ops/dns", ""));
    sandbox.write("data/ops/stray.txt", "not kept");
    std::fs::create_dir(sandbox.kb.join("data/ops/empty")).unwrap();
    let refusal = server.refused("map_delete", json!({"map": "ops"}), "not_empty");
    assert_eq!(refusal["remaining"], json!(["ops/dns", "ops/empty", "ops/stray.txt"]));
    for (map, code) in [("services", "invalid_id"), ("ops/dns", "invalid_id"), ("Ops", "not_found")]
    {
        server.refused("map_delete", json!({"map": map}), code);
    }
    server.call("concept_delete", json!({"id": "ops/dns"}));
    sandbox.remove("data/ops/stray.txt");
    sandbox.remove("data/ops/empty");
    assert_eq!(server.call("map_delete", json!({"map": "ops"}))["status"], "deleted");
    assert!(!sandbox.exists("data/ops"));
}
