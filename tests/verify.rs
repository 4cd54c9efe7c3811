//! `audit verify`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, note};

fn small_kb() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("concept_write", note("m/a", "text"));
    server.call("concept_read", json!({"id": "m/a"}));
    server.close();
    sandbox
}

fn verdict(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.run(&["audit", "verify", "--json"]).stdout).unwrap()
}

#[test]
fn a_flipped_bit_fails_and_names_its_record() {
    let sandbox = small_kb();
    let sound = verdict(&sandbox);
    assert_eq!(
        (&sound["ok"], &sound["records"], &sound["notes"]),
        (&json!(true), &json!(8), &json!([]))
    );
    let segment = &sandbox.segments()[0];
    let bytes = fs::read(segment).unwrap();
    for offset in (0..bytes.len()).step_by(41).chain([bytes.len() - 1]) {
        let mut flipped = bytes.clone();
        flipped[offset] ^= 1 << (offset % 8);
        fs::write(segment, flipped).unwrap();
        let record =
            bytes[..(offset + 4).min(bytes.len())].windows(4).filter(|it| it == b"\xC7LOG").count();
        sandbox.run(&["audit", "verify"]).fails_with(&format!("record {record} is bad"));
    }
}

#[test]
fn only_a_trusted_key_proves_who_wrote_the_log() {
    let sandbox = small_kb();
    let key = verdict(&sandbox)["public_key"].as_str().unwrap().to_owned();
    let stranger = verdict(&small_kb())["public_key"].as_str().unwrap().to_owned();
    fs::remove_dir_all(sandbox.outside("home/.local")).unwrap();
    let unproven = sandbox.ok(&["audit", "verify"]);
    assert!(
        unproven.contains("not a trusted key") && unproven.contains("no outside head"),
        "{unproven}"
    );
    assert!(!sandbox.ok(&["audit", "verify", "--public-key", &key]).contains("not a trusted key"));
    sandbox.run(&["audit", "verify", "--public-key", &stranger]).fails_with("not a trusted key");
    assert_eq!(sandbox.run(&["audit", "verify", "--public-key", "xyz"]).status, 2);
}

#[test]
fn a_live_log_verifies() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    server.call("map_list", json!({}));
    (0..300).for_each(|number| server.send("concept_write", note(&format!("m/p{number}"), "text")));
    (0..10).for_each(|_| _ = sandbox.ok(&["audit", "verify"]));
}
