//! The past: a page's history, the wiki as it was, and the operation log.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::{fs, iter};

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, files_in, ids, note};

/// Replaces text in a page, and returns the write's `seq`.
#[track_caller]
pub fn edit(client: &mut Client, id: &str, old: &str, new: &str) -> Value {
    let hash = client.hash(id);
    let patch =
        json!({"id": id, "if_match": hash, "old_string": old, "new_string": new, "reason": new});
    client.call("concept_patch", patch)["seq"].take()
}

/// One key of each item of a list.
pub fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

/// Moves a page's file as a person would, while no server runs.
pub fn move_by_hand(sandbox: &Sandbox, from: &str, to: &str) {
    sandbox.write(to, sandbox.read(from));
    sandbox.remove(from);
}

#[test]
fn a_history_follows_its_page_across_moves_expansion_and_deletion() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve_as("ann");
    let created = server.call("concept_write", note("m/a", "one\ntwo\n"));
    server.close();
    move_by_hand(&sandbox, "data/m/a.md", "data/m/b/index.md");
    let mut server = sandbox.serve_as("bob");
    edit(&mut server, "m/b", "two", "2");
    let hash = server.hash("m/b");
    server.call("concept_delete", json!({"id": "m/b"}));

    let history = server.call("concept_history", json!({"id": "m/a", "diff": true, "blame": true}));
    let revisions = &history["revisions"];
    assert_eq!(history["id"], "m/b");
    assert_eq!(column(revisions, "change"), json!(["deleted", "modified", "moved", "added"]));
    assert_eq!(column(revisions, "client"), json!(["bob", "bob", null, "ann"]));
    assert_eq!(
        column(revisions, "content_hash"),
        json!([null, hash, created["content_hash"], created["content_hash"]])
    );
    assert_eq!(
        (&revisions[1]["reason"], &revisions[2]["principal"]),
        (&json!("2"), &json!("external"))
    );
    assert!(revisions[1]["diff"].as_str().unwrap().ends_with(" one\n-two\n+2\n"));
    assert_eq!(column(&history["blame"], "client"), json!(["ann", "ann", "ann", "ann", "bob"]));

    server.call("concept_write", note("m/b", "again"));
    server.call("concept_write", note("m/a", "another page"));
    let rest = server.call("concept_history", json!({"id": "m/b", "offset": 1, "limit": 2}));
    assert_eq!(column(&rest["revisions"], "change"), json!(["deleted", "modified"]));
    assert_eq!(rest["next_offset"], 3);
    let other = server.call("concept_history", json!({"id": "m/a"}));
    assert_eq!(column(&other["revisions"], "change"), json!(["added"]));
    server.refused("concept_history", json!({"id": "m/never"}), "not_found");
}

#[test]
fn the_root_log_has_a_history_of_its_entries() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    let mut seqs = Vec::new();
    for map in ["a", "b"] {
        let operations = [
            json!({"op": "write", "id": format!("{map}/p"), "frontmatter": {"type": "Note"}, "body": ""}),
        ];
        seqs.push(server.call("concept_batch", json!({"operations": operations}))["seq"].take());
    }
    let history = server.call("concept_history", json!({"id": "log", "diff": true, "blame": true}));
    assert!(history["revisions"][0]["diff"].as_str().unwrap().contains("\n+## "));
    let blamed = column(&history["blame"], "seq");
    assert!(seqs.iter().all(|seq| blamed.as_array().unwrap().contains(seq)), "{history}");
    let then = server.call("concept_read", json!({"id": "log", "at": seqs[0]}))["body"].take();
    assert!(then.as_str().unwrap().contains("a/p") && !then.as_str().unwrap().contains("b/p"));
}

#[test]
fn every_past_version_reads_lists_and_replays_as_it_was() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(7));
    let mut server = sandbox.serve();
    let mut states = Vec::new();
    for step in 0..90 {
        let id = format!("m/p{}", random.u8(..6));
        let mut write = note(&id, &format!("# Step {step}"));
        write["mode"] = "overwrite".into();
        if random.u8(..4) > 0 || server.try_call("concept_delete", json!({"id": id})).is_err() {
            server.call("concept_write", write);
        }
        let last = server.call("op_log", json!({"writes": true, "limit": 1}))["results"][0].take();
        let read = server.try_call("concept_read", json!({"id": "m/p0"})).ok();
        states.push((last, read, server.call("concept_list", json!({})), sandbox.visible_files()));
        if step % 40 == 39 {
            server.close();
            server = sandbox.serve();
        }
    }
    for (last, read, list, _) in &states {
        for at in [&last["seq"], &last["at"]] {
            assert_eq!(
                &server.try_call("concept_read", json!({"id": "m/p0", "at": at})).ok(),
                read
            );
            assert_eq!(&server.call("concept_list", json!({"at": at})), list);
        }
    }
    assert_eq!(server.call("concept_list", json!({"at": "2001-01-01"}))["count"], 0);
    server.refused("concept_read", json!({"id": "m/p0", "at": "soon"}), "invalid_argument");

    let ((last, .., files), out) = (&states[30], sandbox.outside("then"));
    let replay =
        |out: &str| sandbox.run(&["replay", "--at", last["at"].as_str().unwrap(), "--out", out]);
    replay("then").success();
    assert_eq!(&files_in(&out), files);
    replay("then").fails_with("is not empty");
    replay("wiki/data/then").fails_with("inside the KB");
    replay("nowhere/../wiki/then").fails_with("does not exist");
}

#[test]
fn the_index_and_a_scan_of_the_log_agree_on_every_filter() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(11));
    for client in ["ann", "bob", "ann"] {
        let mut server = sandbox.serve_as(client);
        for _ in 0..70 {
            let id = format!("m/p{}", random.u8(..5));
            _ = match random.u8(..4) {
                0 => server.try_call("concept_write", note(&id, "text")),
                1 => server.try_call("concept_delete", json!({"id": id})),
                _ => server.try_call("concept_read", json!({"id": id})),
            };
        }
        server.call("op_log", json!({}));
        server.close();
    }
    let all = sandbox.operations();
    let (since, until) = (all[50]["at"].as_str().unwrap(), all[200]["seq"].to_string());
    let mut server = sandbox.serve();
    for filters in [
        &[][..],
        &[("client", "ann"), ("since", since)],
        &[("concept", "m/p1"), ("outcome", "success")],
        &[("tool", "concept_write"), ("outcome", "already_exists"), ("principal", "local-admin")],
        &[("connection", all[100]["connection"].as_str().unwrap())],
    ] {
        let filters = || filters.iter().copied().chain([("until", &*until)]);
        let flags: Vec<_> = filters().map(|(name, value)| format!("--{name}={value}")).collect();
        let command: Vec<_> =
            ["log", "--json"].into_iter().chain(flags.iter().map(|it| &**it)).collect();
        let scanned: Vec<Value> =
            sandbox.ok(&command).lines().map(|it| it.parse().unwrap()).collect();
        let (mut arguments, mut indexed) = (Value::from_iter(filters()), Vec::new());
        while indexed.is_empty() || !arguments["offset"].is_null() {
            let mut page = server.call("op_log", arguments.clone());
            indexed.append(page["results"].as_array_mut().unwrap());
            assert_ne!(page["count"], 0);
            arguments["offset"] = page["next_offset"].take();
        }
        assert_eq!(indexed, scanned, "{flags:?}");
    }
    server.refused("op_log", json!({"outcome": "fine"}), "invalid_argument");
    assert_eq!(sandbox.run(&["log", "--since", "soon"]).status, 2);
}

#[test]
fn op_log_says_what_was_returned_and_pages_past_its_own_calls() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    let seq = server.call("concept_write", note("m/a", "needle"))["seq"].take();
    server.call("concept_read", json!({"id": "m/a"}));
    server.call("search", json!({"query": "needle"}));
    let first = server.call("op_log", json!({"limit": 1}));
    assert_eq!(first["results"][0]["hits"], json!(["m/a"]));
    let second = server.call("op_log", json!({"limit": 1, "offset": first["next_offset"]}));
    assert_eq!(second["results"][0]["read"], json!([{"path": "data/m/a.md", "seq": seq}]));
    let status = server.call("kb_status", json!({}))["projections"]["history"].take();
    assert!(status["lag"].is_u64() && status["error"].is_null(), "{status}");
}

#[test]
fn a_damaged_or_foreign_index_is_rebuilt_and_holds_no_text() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let ask = |sandbox: &Sandbox| sandbox.ok(&["call", "concept_history", r#"{"id":"m/a"}"#]);
    for sandbox in [&sandbox, &other] {
        let mut server = sandbox.serve();
        server.call("concept_write", note("m/a", "first"));
        edit(&mut server, "m/a", "first", "confidential");
        server.close();
    }
    let (expected, _) = (ask(&sandbox), ask(&other));
    let index = sandbox.kb.join(".cartographer/cache/history");
    let holds_text = |bytes: &[u8]| bytes.windows(12).any(|it| it == b"confidential");
    assert!(!files_in(&index).iter().any(|(_, bytes)| holds_text(bytes)));
    for keeps_time in [false, true] {
        let path = index.join("sled/db");
        let (mut bytes, time) =
            (fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
        bytes.iter_mut().skip(100).step_by(97).for_each(|byte| *byte ^= 0x55);
        fs::write(&path, bytes).unwrap();
        if keeps_time {
            fs::File::open(&path).unwrap().set_modified(time).unwrap();
        }
        assert_eq!(ask(&sandbox), expected);
    }
    fs::remove_dir_all(&index).unwrap();
    fs::rename(other.kb.join(".cartographer/cache/history"), &index).unwrap();
    assert_eq!(ask(&sandbox), expected);
    sandbox.ok(&["replay", "--projection", "history"]);
    assert_eq!(ask(&sandbox), expected);
}

#[test]
fn an_erased_version_says_so_and_the_others_are_unharmed() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    let first = server.call("concept_write", note("m/a", "one\ntwo\n"))["seq"].take();
    let leak = edit(&mut server, "m/a", "two", "confidential");
    let repair = edit(&mut server, "m/a", "confidential", "three");
    sandbox.ok(&["audit", "redact", "confidential"]);

    let history = server.call("concept_history", json!({"id": "m/a", "diff": true, "blame": true}));
    assert_eq!(column(&history["revisions"], "erased"), json!([null, true, null]));
    assert!(history["revisions"][0]["diff"].as_str().unwrap().ends_with("[erased]\n"));
    assert_eq!(column(&history["blame"], "seq"), json!([first, first, first, first, repair]));
    server.refused("concept_read", json!({"id": "m/a", "at": leak}), "erased");
    server.refused("op_revert", json!({"seqs": [repair]}), "erased");
    assert_eq!(
        server.call("concept_read", json!({"id": "m/a", "at": first}))["body"],
        "one\ntwo\n"
    );
    assert_eq!(ids(&server.call("concept_list", json!({"at": leak}))), ["m/a"]);
    let leak = leak.to_string();
    assert!(sandbox.ok(&["show", &leak, "--json"]).contains(r#""arguments":"erased""#));
    sandbox.run(&["replay", "--at", &leak, "--out", "then"]).fails_with("data/m/a.md");
}

#[test]
fn changes_since_joins_the_log_to_the_commits_before_it() {
    let sandbox = Sandbox::with_files(&[
        ("m/old.md", "old\n"),
        ("m/kept.md", "kept\n"),
        ("m/gone.md", "gone\n"),
    ]);
    sandbox.git(&["init"]);
    sandbox.git(&["add", "."]);
    sandbox.git(&["commit", "-m", "by hand"]);
    sandbox.write("m/uncommitted.md", "adopted\n");
    sandbox.serve().close();
    move_by_hand(&sandbox, "m/old.md", "m/moved.md");
    let mut server = sandbox.serve();
    let first = server.call("concept_write", note("m/new", ""))["seq"].take();
    edit(&mut server, "m/kept", "kept", "edited");
    server.call("concept_delete", json!({"id": "m/gone"}));

    let mut digest = server.call("changes_since", json!({}));
    digest["concepts"].as_array_mut().unwrap().sort_by_key(|it| it["id"].to_string());
    let concepts = &digest["concepts"];
    assert_eq!(column(concepts, "id"), json!(["m/gone", "m/kept", "m/moved", "m/new"]));
    assert_eq!(column(concepts, "change"), json!(["deleted", "modified", "moved", "added"]));
    assert_eq!(concepts[1]["ops"], json!(["concept_patch: m/kept", "by hand"]));
    assert_eq!(concepts[2]["authors"], json!(["external", "person"]));
    assert_eq!((&digest["commit_count"], &digest["truncated"]), (&json!(5), &json!(false)));
    let cut = server.call("changes_since", json!({"since": first, "limit": 2}));
    assert_eq!((&cut["total"], &cut["next_offset"]), (&json!(3), &json!(2)));
    assert!(server.call("changes_since", json!({"since": "2999-01-01"}))["note"].is_string());
    server.refused("changes_since", json!({"since": "lately"}), "invalid_argument");
    assert_eq!(
        ids(&server.call("concept_list", json!({"at": first, "scope": "m/gone"}))),
        ["m/gone"]
    );
}

#[test]
fn log_and_show_print_diffs_and_keep_text_from_steering_the_terminal() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve_as("ann\u{1b}[31m");
    server.call("concept_write", note("m/a", "calm"));
    let seq = edit(&mut server, "m/a", "calm", "\u{1b}[2Jwild");
    let attempt = sandbox.operations().last().unwrap()["attempt"].to_string();
    let (log, shown) = (sandbox.ok(&["log", "--diff", "-n", "1"]), sandbox.ok(&["show", &attempt]));
    for text in [&log, &shown] {
        assert!(
            text.contains("-calm\n+\\u{1b}[2Jwild\n") && text.contains("/ann\\u{1b}[31m"),
            "{text}"
        );
    }
    assert_eq!(shown, sandbox.ok(&["show", &seq.to_string()]));
    let shown: Value = sandbox.ok(&["show", &attempt, "--json"]).parse().unwrap();
    assert_eq!(
        (&shown["arguments"]["old_string"], &shown["result"]["replacements"]),
        (&json!("calm"), &json!(1))
    );
    assert!(sandbox.ok(&["show", "1"]).contains("genesis"));
    sandbox.run(&["show", "999"]).fails_with("no record 999");
    assert_eq!(sandbox.operations().last().unwrap()["seq"], seq);
}

#[test]
fn log_follows_a_live_server() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("concept_write", note("m/a", "one"));
    let mut follow =
        sandbox.command(&["log", "--follow", "--diff", "--json", "--writes", "--concept=m/a"]);
    let mut child = follow.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let first = lines.next();
    edit(&mut server, "m/a", "one", "two");
    let lines: Vec<_> = iter::once(first).chain([lines.next()]).flatten().flatten().collect();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(lines[0].contains("concept_write") && lines[1].contains(r"-one\n+two"), "{lines:?}");
}
