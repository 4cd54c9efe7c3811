//! `recover`.

use std::fs;

use serde_json::json;

use crate::support::frames::{Frame, overwrite};
use crate::support::{Sandbox, files_in, note};

/// Recovers, and checks that no page, commit or byte of the old log was lost, and that writes go on.
#[track_caller]
fn assert_recovers(sandbox: &Sandbox) {
    let (pages, commits) = (sandbox.visible_files(), sandbox.git(&["log", "--format=%s"]));
    let segments: Vec<_> = sandbox.segments().iter().map(|it| fs::read(it).unwrap()).collect();
    assert_eq!(sandbox.json(&["recover"])["acknowledged"][0][1], "log_damaged");
    let kept = files_in(&sandbox.kb.join(".cartographer"));
    let is_kept = |segment: &Vec<u8>| segment.is_empty() || kept.iter().any(|it| it.1 == *segment);
    assert!(segments.iter().all(is_kept));
    assert!(sandbox.visible_files() == pages);
    assert!(
        sandbox.ok(&["audit", "verify", "--strict"]).contains("which an operator acknowledged")
    );

    sandbox.write_notes(&["m/after"]);
    assert_eq!(sandbox.git(&["log", "--format=%s"]), format!("concept_write: m/after\n{commits}"));
    sandbox.ok(&["audit", "verify", "--strict"]);
    let pages = sandbox.visible_files();
    sandbox.remove("data");
    sandbox.ok(&["replay"]);
    assert!(sandbox.visible_files() == pages);
}

#[test]
fn every_kind_of_damage_is_recovered_from_the_tree() {
    let harms: [fn(&mut Vec<Frame>); 6] = [
        |log| overwrite(&mut log[0].envelope, "genesis", "genesiz"),
        |log| overwrite(&mut log[6].parts, "text", "word"),
        |log| log[4].zero_first_part(),
        |log| log.truncate(7),
        |log| log.swap(7, 8),
        Vec::clear,
    ];
    for harm in harms {
        let sandbox = Sandbox::new();
        let mut server = sandbox.serve();
        ["m/a", "m/gone", "m/b"]
            .iter()
            .for_each(|id| _ = server.call("concept_write", note(id, "text")));
        let hash = server.hash("m/gone");
        server.call("concept_delete", json!({"id": "m/gone", "if_match": hash}));
        server.call("concept_write", json!({"id": "m/b", "body": "newer", "mode": "overwrite"}));
        server.close();
        sandbox.tamper(harm);
        assert_recovers(&sandbox);
    }
}

#[test]
fn a_missing_middle_segment_is_recovered() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(7));
    for number in 0..3 {
        let filler = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(9 << 20));
        sandbox.write_notes(&[&format!("m/p{number}")]);
        sandbox.write(&format!("data/m/{number}.png"), filler);
    }
    sandbox.write_notes(&["m/last"]);
    fs::remove_file(&sandbox.segments()[1]).unwrap();
    sandbox.run(&["audit", "verify"]).fails_with("it is missing");
    assert_recovers(&sandbox);
}

#[test]
fn erased_parts_stay_accounted_for_when_their_redaction_is_cut() {
    let sandbox = Sandbox::new();
    sandbox.write_notes(&["m/a"]);
    sandbox
        .serve()
        .call("concept_write", json!({"id": "m/a", "body": "clean", "mode": "overwrite"}));
    sandbox.ok(&["audit", "redact", "text of"]);
    sandbox.tamper(|log| log.truncate(7));
    assert_recovers(&sandbox);
}

#[test]
fn a_break_is_acknowledged_before_any_server_records_it_even_in_required_mode() {
    for (lost, cause) in [("../home/.local", "key_missing"), (".cartographer", "log_missing")] {
        let sandbox = Sandbox::new();
        sandbox.write_notes(&["m/a"]);
        sandbox.remove(lost);
        fs::write(sandbox.outside("required.yaml"), "audit: {mode: required}").unwrap();
        let call = ["call", "concept_list", "--config", "required.yaml"];
        sandbox.run(&call).fails_with("cartographer recover");
        assert_eq!(
            sandbox.json(&["recover", "--config", "required.yaml"])["acknowledged"][0][1],
            cause
        );
        assert!(sandbox.ok(&call).contains("m/a"));
        assert!(sandbox.ok(&["audit", "verify", "--strict"]).contains(cause));
    }
}

#[test]
fn a_running_server_writes_again_after_recover() {
    let sandbox = Sandbox::new();
    sandbox.write_notes(&["m/a"]);
    sandbox.tamper(|log| log.truncate(4));
    let mut server = sandbox.serve();
    server.refused("concept_write", note("m/b", ""), "log_damaged");
    sandbox.ok(&["recover"]);
    server.call("concept_write", note("m/b", ""));
    assert!(sandbox.operations().iter().all(|it| it["outcome"] != "interrupted"));
}

#[test]
fn with_nothing_to_do_nothing_changes() {
    let sandbox = Sandbox::new();
    sandbox.write_notes(&["m/a"]);
    let before = files_in(&sandbox.outside(""));
    assert!(sandbox.ok(&["recover"]).contains("nothing to recover"));
    assert!(files_in(&sandbox.outside("")) == before);
}
