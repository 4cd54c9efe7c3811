//! Lines, sharing, rotation and retention.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use super::*;

fn age(path: &Path, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60);
    File::open(path).unwrap().set_modified(then).unwrap();
}

#[test]
fn a_call_gives_two_lines() {
    let (kb, output) = (Kb::new(1), Output::new(true, 0));
    kb.call(1).project(&output);
    let text = fs::read_to_string(&output.settings.path).unwrap();
    let [attempt, completion] = &output.lines()[..] else { panic!("{text}") };
    let Line { id, request_id, hash, sig, .. } = completion;
    let expected = format!(
        r#"{{"version":2,"id":"{id}","timestamp":"2031-02-03T04:05:06.5Z","phase":"completion","request_id":"{request_id}","principal_id":"alice","transport":"stdio","kb":"wiki","tool":"concept_write","resources":{{"id":"notes/\u003ca\u003e"}},"outcome":"success","duration_ms":2,"prev_hash":"{}","hash":"{hash}","sig":"{}"}}"#,
        attempt.hash,
        sig.unwrap(),
    );
    assert_eq!(text.lines().last().unwrap(), expected);
    assert_eq!((&attempt.request_id, id.len()), (request_id, 32));
    assert_eq!(fs::metadata(&output.settings.path).unwrap().mode() & 0o137, 0);
}

#[test]
fn an_interrupted_call_is_incomplete_until_recovery() {
    let (kb, output) = (Kb::new(1), Output::new(false, 0));
    kb.append(Event::Attempt(kb.new_call()));
    kb.call(0).project(&output);
    assert_eq!(output.verified().incomplete, 1);
    Kb::resume(kb.dir, 2).project(&output);
    assert_eq!(output.verified().incomplete, 0);
    assert_eq!(output.lines()[1].outcome, "internal_error");
}

#[test]
fn batching_does_not_show_in_the_bytes() {
    for max_segment_bytes in [0, 1, 3000] {
        let (kb, piecewise) = (Kb::new(1), Output::new(true, max_segment_bytes));
        (0..6).for_each(|calls| kb.call(calls).project(&piecewise));
        let at_once = Output::new(true, max_segment_bytes);
        kb.project(&at_once);
        assert_eq!(at_once.verified().valid, 30);
        assert!(at_once.files() == piecewise.files());
    }
}

#[test]
fn a_long_log_takes_several_batches() {
    let (kb, output) = (Kb::new(1), Output::new(false, 0));
    kb.call(600).project(&output);
    assert_eq!(output.verified().valid, 1200);
}

#[test]
fn the_default_file_is_rebuilt() {
    let harms: [fn(&Kb, &Output); 6] = [
        |kb, _| _ = kb.lose_cursor(),
        |_, output| fs::remove_file(&output.settings.path).unwrap(),
        |_, output| fs::write(&output.settings.path, "not a line\n").unwrap(),
        |_, out| fs::write(out.dir.path().join("audit-archive/checkpoints.json"), "{").unwrap(),
        |_, output| Kb::new(2).call(20).project(output),
        |_, output| {
            let path = &output.settings.path;
            let edited = fs::read_to_string(path).unwrap().replacen("alice", "carol", 1);
            fs::write(path, edited).unwrap();
            age(path, 1);
        },
    ];
    for (index, harm) in harms.into_iter().enumerate() {
        let (kb, output) = (Kb::new(1), Output::new(true, 3000));
        kb.call(8).project(&output);
        let before = output.files();
        harm(&kb, &output);
        kb.project(&output);
        assert!(output.files() == before, "harm {index}");
    }
}

#[test]
fn a_sound_default_file_is_kept() {
    let (kb, output) = (Kb::new(1), Output::new(true, 3000));
    kb.call(8).project(&output);
    assert_eq!(kb.open(&output).unwrap().cursor(), kb.writer.durable());
}

#[test]
fn a_file_of_the_go_server_is_continued() {
    for (sample, max_segment_bytes) in [("single", 0), ("single", 4000), ("rotated", 4000)] {
        let (kb, output) = (Kb::new(1), Output::new(false, max_segment_bytes));
        output.restore(&files(&go_sample(sample)));
        let before = output.lines();
        kb.call(5).project(&output);
        kb.lose_cursor().call(5).project(&output);
        assert_eq!(output.lines()[..20], before);
        assert_eq!(output.verified().valid, 40);
    }
}

#[test]
fn a_chain_that_began_unsigned_still_verifies_after_rotation() {
    let (kb, output) = (Kb::new(1), Output::new(false, 2000));
    let text = fs::read_to_string(go_sample("single/audit.jsonl")).unwrap();
    let unsigned: Vec<_> = text.lines().map(verifying::without_signature).collect();
    fs::write(&output.settings.path, unsigned.join("\n")).unwrap();
    kb.call(5).project(&output);
    let report = output.verified();
    assert_eq!((report.valid, report.unsigned, report.retained), (30, 20, 3));
}

#[test]
fn a_file_of_another_kind_is_left_alone() {
    for text in ["notes\n", "notes", "{\"a\":1}\n"] {
        let output = Output::new(false, 0);
        fs::write(&output.settings.path, text).unwrap();
        let error = Kb::new(1).call(1).open(&output).err().unwrap();
        assert!(error.to_string().starts_with("audit.jsonl: it does not end with an audit line"));
        assert_eq!(fs::read_to_string(&output.settings.path).unwrap(), text);
    }
}

#[test]
fn kbs_share_a_file() {
    let output = Output::new(false, 10_000);
    let kbs = [1, 2, 3].map(Kb::new);
    std::thread::scope(|scope| {
        for kb in &kbs {
            scope.spawn(|| {
                let mut projection = kb.open(&output).unwrap();
                (0..20).for_each(|_| projection.catch_up(kb.call(1).writer.log()).unwrap());
            });
        }
    });
    kbs.iter().for_each(|kb| kb.lose_cursor().call(1).project(&output));
    let report = output.verified();
    assert_eq!((report.valid, report.incomplete), (126, 0));
}

#[test]
fn a_restored_log_does_not_repeat_its_calls() {
    let (kb, output) = (Kb::new(1), Output::new(false, 0));
    let running = kb.call(2).new_call();
    let attempt = kb.append(Event::Attempt(running.clone()));
    let backup = tempdir().unwrap();
    restore(backup.path(), &files(kb.dir.path()));
    kb.complete(running, attempt);
    kb.call(1).project(&output);
    Kb::resume(backup, 2).call(1).project(&output);
    assert_eq!(output.verified().valid, 10);
}

#[test]
fn segments_are_named_after_the_record_that_follows_them() {
    let (kb, output) = (Kb::new(1), Output::new(false, 1500));
    kb.call(4).project(&output);
    let segments = output.segments();
    let names: Vec<_> = segments.iter().map(|path| path.file_name().unwrap()).collect();
    assert_eq!(
        names,
        ["20310203T040507.000000000Z.000001.jsonl", "20310203T040507.750000000Z.000002.jsonl"]
    );
}

#[test]
fn default_files_keep_apart_in_a_configured_archive() {
    let (kb, mut output) = (Kb::new(1), Output::new(true, 1500));
    output.settings.archive_dir = Some(output.dir.path().join("elsewhere"));
    kb.call(4).project(&output);
    output.settings.archive_dir = Some(output.dir.path().join("elsewhere/wiki"));
    assert_eq!(output.verified().retained, 2);
}

#[test]
fn retention_deletes_old_segments_at_the_next_rotation() {
    let (kb, mut output) = (Kb::new(1), Output::new(false, 1500));
    output.settings.retention_days = 30;
    kb.call(4).project(&output);
    age(&output.segments()[0], 31);
    age(&output.segments()[1], 29);
    kb.lose_cursor().call(1).project(&output);
    kb.lose_cursor().project(&output);
    let report = output.verified();
    assert_eq!((report.checkpoint_only, report.retained), (1, 2));
    assert_eq!((report.valid, report.incomplete), (1 + 7, 0));
}

#[test]
fn lines_that_expired_are_not_written_again() {
    let (quiet, busy, output) = (Kb::new(1), Kb::new(2), Output::new(false, 1500));
    quiet.call(1).project(&output);
    busy.call(4).project(&output);
    output.segments().iter().for_each(|path| fs::remove_file(path).unwrap());
    let before = output.files();
    quiet.project(&output);
    quiet.lose_cursor().project(&output);
    assert!(output.files() == before);
}
