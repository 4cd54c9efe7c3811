//! A batch applies whole or not at all.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Sandbox, note};

/// Fifty new pages in a map of their own.
pub fn fifty_pages(map: &str) -> Value {
    let write = |number| json!({"op": "write", "id": format!("{map}/p{number}"), "frontmatter": {"type": "Note"}, "body": "text"});
    json!({"operations": (0..50).map(write).collect::<Vec<_>>()})
}

#[test]
fn a_batch_is_one_commit_and_one_log_entry() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    let hash = server.call("concept_write", note("m/a", "one"))["content_hash"].take();
    server.call("concept_write", note("m/gone", ""));
    let operations = json!([
        {"op": "patch", "id": "m/a", "if_match": hash, "old_string": "one", "new_string": "two"},
        {"op": "write", "id": "m/b", "frontmatter": {"type": "Note"}, "body": ""},
        {"op": "delete", "id": "m/gone"},
    ]);
    let result = server.call("concept_batch", json!({"operations": operations}));
    assert_eq!(result["results"][0]["content_hash"], server.hash("m/a"));
    server.close();
    assert!(
        sandbox
            .read("data/log.md")
            .ends_with("\n\nconcept_batch (3 operation(s)):\n- m/a\n- m/b\n- m/gone\n\n")
    );
    let changed =
        "concept_batch\n\nM\tdata/log.md\nM\tdata/m/a.md\nA\tdata/m/b.md\nD\tdata/m/gone.md\n";
    assert_eq!(sandbox.git(&["show", "--name-status", "--no-renames", "--format=%s"]), changed);
}

#[test]
fn bad_operations_change_nothing_and_are_all_named() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("map_list", json!({}));
    let before = sandbox.visible_files();
    let mut batch = fifty_pages("m");
    batch["operations"][49]["id"] = json!("m/aux");
    let failure = server.refused("concept_batch", batch.clone(), "invalid_id");
    assert!(
        failure["message"].as_str().unwrap().starts_with("operation 50 (m/aux): "),
        "{failure}"
    );
    batch["operations"][7]["id"] = json!("m/p6");
    batch["operations"][9]["id"] = json!("m/P8");
    let failure = server.refused("concept_batch", batch, "invalid_argument");
    assert_eq!(
        failure["errors"].as_array().unwrap().iter().map(|it| &it["position"]).collect::<Vec<_>>(),
        [8, 10, 50]
    );
    let large = json!([{"op": "write", "id": "m/a", "frontmatter": {"type": "Note"}, "body": "x".repeat(512 << 10)}]);
    server.refused("concept_batch", json!({"operations": large}), "too_large");
    server.close();
    assert_eq!(sandbox.visible_files(), before);
    let refusal = &sandbox.operations()[2];
    assert_eq!([&refusal["tool"], &refusal["code"]], ["concept_batch", "invalid_id"]);
    assert_eq!(refusal["attempt"].as_u64().unwrap() + 1, refusal["seq"]);
}

#[test]
fn kill_9_never_leaves_half_a_batch() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(9);
    for round in 0..12 {
        let mut server = sandbox.serve();
        server.call("concept_batch", fifty_pages(&format!("r{round}-acknowledged")));
        (0..3).for_each(|batch| {
            server.send("concept_batch", fifty_pages(&format!("r{round}-{batch}")))
        });
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
    }
    let mut server = sandbox.serve();
    let atlas = server.call("atlas_overview", json!({}));
    server.close();
    let maps: Vec<_> =
        atlas.as_str().unwrap().lines().filter(|line| line.starts_with("- **")).collect();
    assert!(maps.iter().all(|line| line.ends_with("(50 concepts)")), "{maps:#?}");
    assert_eq!(maps.iter().filter(|line| line.contains("acknowledged")).count(), 12);
    assert_eq!(sandbox.visible_files().len(), 2 + 50 * maps.len());
    assert_eq!(sandbox.read("data/log.md").matches("concept_batch").count(), maps.len());
    assert_eq!(sandbox.git(&["rev-list", "--count", "HEAD"]).trim(), (1 + maps.len()).to_string());
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    assert!(sandbox.operations().iter().all(|it| it["principal"] != "external"));
    sandbox.ok(&["audit", "verify"]);
}
