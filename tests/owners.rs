//! Several processes on one KB.

use std::thread;

use serde_json::json;

use crate::batches::fifty_pages;
use crate::support::{Sandbox, note};

#[test]
fn two_servers_and_the_shell_share_one_chain_and_a_race_has_one_winner() {
    let sandbox = Sandbox::new();
    let mut servers = ["left", "right"].map(|name| sandbox.serve_as(name));
    for number in 0..10 {
        servers
            .iter_mut()
            .zip(["l", "r"])
            .for_each(|(it, map)| it.send("concept_write", note(&format!("{map}/p{number}"), "")));
        servers.iter_mut().for_each(|it| _ = it.receive_result().unwrap());
    }
    assert!(sandbox.ok(&["call", "kb_status"]).contains("\"total\":20,"));
    let hash = servers[1].hash("l/p0");
    servers.iter_mut().zip(["a", "b"]).for_each(|(it, body)| {
        it.send("concept_write", json!({"id": "l/p0", "body": body, "if_match": hash}))
    });
    assert_eq!(servers.iter_mut().map(|it| it.receive_result()).filter(Result::is_ok).count(), 1);
    servers.into_iter().for_each(|server| server.close());

    let operations = sandbox.operations();
    let by = |client: &str| {
        operations
            .iter()
            .filter(|it| it["client"] == client && it["tool"] == "concept_write")
            .count()
    };
    assert_eq!((by("left"), by("right")), (11, 11));
    assert_eq!(sandbox.git(&["rev-list", "--count", "HEAD"]), "22\n");
    sandbox.ok(&["audit", "verify"]);
}

#[test]
fn killing_the_owner_loses_nothing_and_repeats_nothing() {
    let sandbox = Sandbox::new();
    for round in 0..5 {
        let mut owner = sandbox.serve();
        owner.call("map_list", json!({}));
        let mut forwarder = sandbox.serve();
        // Each run of this write makes a new page, so a repeat would show.
        (0..40)
            .for_each(|_| forwarder.send("concept_write", note(&format!("r{round}/"), "# Page")));
        (0..5 + round).for_each(|_| _ = forwarder.receive_result().unwrap());
        drop(owner);
        (5 + round..40).for_each(|_| _ = forwarder.receive_result().unwrap());
        assert_eq!(
            forwarder.call("concept_list", json!({"scope": format!("r{round}")}))["count"],
            40
        );
        forwarder.close();
    }
    assert_eq!(sandbox.git(&["rev-list", "--count", "HEAD"]), "201\n");
    sandbox.ok(&["audit", "verify"]);
}

#[test]
fn a_reader_never_sees_half_a_batch() {
    let sandbox = Sandbox::new();
    let (mut writer, mut reader) = (sandbox.serve(), sandbox.serve());
    thread::scope(|scope| {
        let writing = scope.spawn(|| {
            (0..8).for_each(|map| _ = writer.call("concept_batch", fifty_pages(&format!("m{map}"))))
        });
        while !writing.is_finished() {
            assert_eq!(reader.call("concept_list", json!({}))["count"].as_u64().unwrap() % 50, 0);
        }
    });
}
