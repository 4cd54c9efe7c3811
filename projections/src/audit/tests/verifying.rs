//! The verifier, on files that the Go server wrote.

use sha2::{Digest, Sha256};

use super::*;
use crate::audit::codec::{seal, to_json};

type Lines = Vec<String>;

pub fn without_signature(line: &str) -> String {
    format!("{}}}", line.split_once(",\"sig\":").unwrap().0)
}

fn sample_lines(name: &str) -> Lines {
    fs::read_to_string(go_sample(name)).unwrap().lines().map(String::from).collect()
}

fn copy_of(sample: &str) -> Output {
    let output = Output::new(false, 0);
    output.restore(&files(&go_sample(sample)));
    output
}

fn edit(path: &Path, change: impl FnOnce(&mut Lines)) {
    let mut lines = fs::read_to_string(path).unwrap().lines().map(String::from).collect();
    change(&mut lines);
    fs::write(path, lines.join("\n")).unwrap();
}

#[track_caller]
fn assert_fails(output: &Output, expected: &str) {
    let keys = [go_key(), public_key(&key())];
    let error = verify(&output.settings.path, None, &keys, false).unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
}

#[track_caller]
fn check(change: impl FnOnce(&mut Lines), expected: &str) {
    let output = copy_of("single");
    edit(&output.settings.path, change);
    assert_fails(&output, &format!("audit.jsonl{expected}"));
}

fn replace(number: usize, from: &str, to: &str) -> impl FnOnce(&mut Lines) {
    move |lines| lines[number - 1] = lines[number - 1].replacen(from, to, 1)
}

/// A change by someone who holds the key.
fn resealed(change: fn(&mut Vec<Line>)) -> impl FnOnce(&mut Lines) {
    move |texts| {
        let mut lines = texts.iter().map(|text| serde_json::from_str(text).unwrap()).collect();
        change(&mut lines);
        texts.clear();
        let mut hash = "genesis".to_owned();
        for mut line in lines {
            line.prev_hash = hash;
            seal(&mut line, &key());
            texts.push(String::from_utf8(to_json(&line)).unwrap());
            hash = line.hash;
        }
    }
}

#[test]
fn the_samples_verify() {
    let report = verify(&go_sample("rotated/audit.jsonl"), None, &[go_key()], false).unwrap();
    let expected = "valid:           20\nunsigned:        0\nincomplete:      0\n\
        segments:        2 retained, 0 checkpoint-only\ncorrupt:         0\naudit: chain verified\n";
    assert_eq!(report.summary(), expected);
    assert!(report.events.is_empty());
    assert_eq!(copy_of("single").verified().valid, 20);
}

#[test]
fn lines_and_hash_inputs_have_the_go_servers_bytes() {
    let (texts, inputs) =
        (sample_lines("single/audit.jsonl"), sample_lines("single-hash-inputs.txt"));
    assert_eq!((texts.len(), inputs.len()), (20, 20));
    for (text, input) in texts.iter().zip(inputs) {
        let line: Line = serde_json::from_str(text).unwrap();
        assert_eq!(to_json(&line), text.as_bytes());
        assert_eq!(to_json(&line.hash_input()), input.as_bytes());
    }
}

#[test]
fn the_export_holds_the_lines() {
    let export = copy_of("single").verified().export();
    let events = sample_lines("single/audit.jsonl").join(",");
    let expected = format!(
        r#"{{"checkpoint_only":0,"events":[{events}],"incomplete":0,"retained":0,"unsigned":0,"valid":20}}"#
    );
    let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap().to_string();
    assert_eq!(parse(&export), parse(&expected));
}

#[test]
fn an_alteration_fails_at_its_line() {
    check(replace(5, "alice", "carol"), ", line 5: its hash does not match");
    check(|lines| _ = lines.remove(0), ", line 1: it does not chain");
    check(|lines| _ = lines.remove(4), ", line 5: it does not chain");
    check(|lines| lines.insert(7, lines[2].clone()), ", line 8: it does not chain");
    check(|lines| lines.swap(2, 3), ", line 3: it does not chain");
    check(|lines| lines[19].truncate(80), ", line 20: it is malformed");
    check(|lines| lines[1] = "\n\n[2]".into(), ", line 4: it is malformed");
    check(replace(3, "\"version\":2", "\"version\":3"), ", line 3: it has the unknown version 3");
    check(replace(3, "\"version\":2,", ""), ", line 3: it is malformed: unknown field");
}

#[test]
fn keys_that_the_hash_does_not_cover_fail() {
    check(replace(2, "{", r#"{"note":"x","#), ", line 2: it is malformed: unknown field `note`");
    check(replace(2, "{", r#"{"\u001b":1,"#), ", line 2: it is malformed: unknown field `\u{fffd}");
    check(replace(2, "{", r#"{"tool":"x","#), ", line 2: it is malformed: duplicate field `tool`");
    check(replace(9, ":{", r#":{"id":"x","#), ", line 9: it is malformed: duplicate key");
}

#[test]
fn signatures_cannot_be_stripped_or_swapped() {
    let strip = |lines: &mut Lines| lines.iter_mut().for_each(|it| *it = without_signature(it));
    check(strip, ", line 20: it is not signed");
    check(Vec::clear, ": it is empty");
    let error = verify(&go_sample("single/audit.jsonl"), None, &[public_key(&key())], false);
    assert!(error.unwrap_err().to_string().starts_with("audit.jsonl, line 1: its signature"));

    let output = copy_of("rotated");
    edit(&output.segments()[1], |lines| lines[2] = without_signature(&lines[2]));
    assert_fails(&output, "000002.jsonl, line 3: it is not signed");
}

#[test]
fn calls_must_make_sense() {
    check(resealed(|lines| lines[3].id = lines[0].id.clone()), ", line 4: its id was used");
    check(resealed(|lines| lines[0].outcome = "success".into()), ", line 1: its outcome");
    check(resealed(|lines| lines[1].outcome = "fine".into()), ", line 2: its outcome");
    check(resealed(|lines| _ = lines.remove(2)), ", line 3: its call");
    check(resealed(|it| it[2].request_id = it[0].request_id.clone()), ", line 3: its call");
    check(resealed(|it| it[3].request_id = it[0].request_id.clone()), ", line 4: its call");
}

#[test]
fn without_a_key_the_report_says_so() {
    let report = verify(&go_sample("single/audit.jsonl"), None, &[], false).unwrap();
    assert!(report.summary().contains("signatures were not checked"));
    let error = verify(&go_sample("rotated/audit.jsonl"), None, &[], false).unwrap_err();
    assert!(error.to_string().starts_with("checkpoints.json: it requires signatures"));
}

#[test]
fn old_lines_are_read_and_continued() {
    let output = Output::new(false, 0);
    let hash = hex::encode(Sha256::digest("2026-01-02T03:04:05Z|search|q|bob|ok|genesis"));
    let line = format!(
        r#"{{"timestamp":"2026-01-02T03:04:05Z","tool":"search","args":"q","agent_id":"bob","outcome":"ok","prev_hash":"genesis","hash":"{hash}"}}"#
    );
    fs::write(&output.settings.path, line + "\n").unwrap();
    Kb::new(1).call(1).project(&output);
    assert_eq!((output.verified().valid, output.verified().unsigned), (3, 1));
    edit(&output.settings.path, replace(1, "bob", "eve"));
    assert_fails(&output, "line 1: its hash does not match");
}

#[test]
fn a_missing_segment_is_bridged_though_it_cuts_a_pair() {
    for missing in 0..2 {
        let output = copy_of("rotated");
        fs::remove_file(&output.segments()[missing]).unwrap();
        let Report { valid, retained, checkpoint_only, incomplete, .. } = output.verified();
        assert_eq!((valid, retained, checkpoint_only, incomplete), (14, 1, 1, 0));
    }
}

#[test]
fn an_altered_archive_fails() {
    let check = |harm: fn(&Output, &Path), expected| {
        let output = copy_of("rotated");
        harm(&output, &output.dir.path().join("audit-archive/checkpoints.json"));
        assert_fails(&output, expected);
    };
    check(|_, index| edit(index, replace(1, ":7", ":6")), "checkpoints.json: its signature");
    check(|_, index| edit(index, replace(1, "2027", "../2027")), "is not a segment's name");
    check(|_, it| edit(it, |it| it[0] = without_signature(&it[0])), "json: it is not signed");
    check(|_, index| fs::remove_file(index).unwrap(), "audit.jsonl, line 1: it does not chain");
    check(|out, _| edit(&out.segments()[0], |it| _ = it.pop()), "1.jsonl: it does not match");
    check(|out, _| edit(&out.settings.path, Vec::clear), "audit.jsonl: it is empty");
    check(
        |output, index| {
            fs::remove_file(&output.segments()[0]).unwrap();
            let relax = |text: &str| text.replace(",\"signing_required\":true", "");
            edit(index, |lines| lines[0] = relax(&without_signature(&lines[0])));
        },
        "checkpoints.json: it is not signed",
    );
}
