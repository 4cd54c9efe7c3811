//! Search, through the tool.

use serde_json::json;

use crate::support::{Sandbox, ids, note};

#[test]
fn words_substrings_and_other_scripts_are_found_at_once() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    let cases = [
        ("S3", "Copy it to S3."),
        ("DB", "The DB is slow."),
        ("東京", "東京のサーバー"),
        ("备份", "明天检查备份服务器"),
        ("cafe", "Café"),
        ("restarting", "Then restart it."),
        ("solv", "The resolver."),
        ("OPS-204", "Ticket OPS-204 is open, and has been for a long while."),
        ("\"OPS-205\"", "Ticket OPS-205 is shut, and has been for a long while."),
        ("\"--dry-run\"", "Pass --dry-run."),
    ];
    server.call("concept_write", note("m/decoy", "ops 204 205 ops 204 205"));
    for (number, (query, body)) in cases.iter().enumerate() {
        let id = format!("m/p{number}");
        server.call("concept_write", note(&id, body));
        let found = server.call("search", json!({"query": query}));
        assert_eq!(
            (ids(&found)[0], &found["results"][0]["snippet"]),
            (&*id, &json!(body)),
            "{query}"
        );
    }
    for query in ["it's", "a:b", "(", "NOT", "\"", "*"] {
        assert!(server.call("search", json!({"query": query}))["results"].is_array());
    }
    server.refused("search", json!({"query": "x".repeat(4097)}), "too_large");
}

#[test]
fn a_cut_result_gives_the_total_and_continues() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    (0..25).for_each(|number| {
        _ = server.call("concept_write", note(&format!("m/p{number:02}"), "quokka"))
    });
    let first = server.call("search", json!({"query": "quokka"}));
    assert_eq!([&first["count"], &first["total"], &first["next_offset"]], [20, 25, 20]);
    assert_eq!(
        ids(&server.call("search", json!({"query": "quokka", "offset": 23}))),
        ["m/p23", "m/p24"]
    );
    server.call("concept_delete", json!({"id": "m/p10"}));
    assert_eq!(server.call("search", json!({"query": "quokka", "scope": "m/p1"}))["total"], 9);
}
