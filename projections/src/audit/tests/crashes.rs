//! Every state that a crash can leave must lead to the files of a run without one.

use super::*;

const LIVE: &str = "audit.jsonl";
const INDEX: &str = "audit-archive/checkpoints.json";

/// A run of two batches, with the state after each.
struct Run {
    kb: Kb,
    output: Output,
    first: Files,
    second: Files,
    /// Behind the crash, ahead of it, missing and damaged.
    cursors: [Files; 4],
}

impl Run {
    fn new(is_default: bool, max_segment_bytes: u64) -> Self {
        let (kb, output) = (Kb::new(1), Output::new(is_default, max_segment_bytes));
        kb.call(2).project(&output);
        let (first, behind) = (output.files(), files(kb.cache.path()));
        kb.call(1).project(&output);
        let (second, ahead) = (output.files(), files(kb.cache.path()));
        let mut damaged = ahead.clone();
        damaged.values_mut().for_each(|bytes| bytes[40] ^= 1);
        assert_eq!(output.verified().valid, 6);
        Self { kb, output, first, second, cursors: [behind, ahead, Files::new(), damaged] }
    }

    fn check(&self, crashed: &Files, point: &str) {
        for (index, cursor) in self.cursors.iter().enumerate() {
            self.output.restore(crashed);
            restore(self.kb.cache.path(), cursor);
            self.kb.project(&self.output);
            let mut found = self.output.files();
            let aside = found.remove(Path::new("audit.jsonl.torn"));
            assert!(found == self.second, "{point}, cursor {index}");
            assert!(aside.is_none_or(|bytes| bytes.contains(&0)), "{point}: a line was cut");
        }
    }
}

fn with(files: &Files, name: &str, bytes: &[u8]) -> Files {
    files.clone().into_iter().chain([(name.into(), bytes.to_vec())]).collect()
}

#[test]
fn a_write_stops_anywhere() {
    for is_default in [false, true] {
        let run = Run::new(is_default, 0);
        let whole = &run.second[Path::new(LIVE)];
        let line_ends = memchr::memchr_iter(b'\n', whole).flat_map(|at| at - 1..=at + 2);
        for len in (0..whole.len()).step_by(401).chain(line_ends).filter(|&it| it <= whole.len()) {
            run.check(&with(&run.second, LIVE, &whole[..len]), &format!("{len} bytes"));
        }
    }
}

#[test]
fn blocks_never_reach_the_disk() {
    for is_default in [false, true] {
        let run = Run::new(is_default, 0);
        let (synced, len) = (run.first[Path::new(LIVE)].len(), run.second[Path::new(LIVE)].len());
        let sector = synced.next_multiple_of(512);
        for hole in [synced..len, synced..sector, sector..sector + 512, len - 9..len] {
            let mut bytes = run.second[Path::new(LIVE)].clone();
            bytes[hole.clone()].fill(0);
            run.check(&with(&run.second, LIVE, &bytes), &format!("zeros at {hole:?}"));
        }
    }
}

#[test]
fn a_stray_zero_is_left_for_the_verifier_to_report() {
    let run = Run::new(false, 0);
    let mut bytes = run.second[Path::new(LIVE)].clone();
    bytes[100] = 0;
    run.output.restore(&with(&run.second, LIVE, &bytes));
    run.kb.call(1).project(&run.output);
    assert!(run.output.files()[Path::new(LIVE)].starts_with(&bytes));
}

#[test]
fn a_rotation_stops_anywhere() {
    for is_default in [false, true] {
        let run = Run::new(is_default, 2000);
        let index = &run.second[Path::new(INDEX)];
        let listed = with(&run.first, INDEX, index);
        let mut moved = run.second.clone();
        let new_lines = moved.remove(Path::new(LIVE)).unwrap();
        run.check(&with(&run.first, &format!("{INDEX}.new"), &index[..9]), "index staged");
        run.check(&listed, "index written");
        run.check(&with(&moved, LIVE, &run.first[Path::new(LIVE)]), "file copied");
        run.check(&moved, "file moved");
        run.check(&with(&moved, LIVE, b""), "file created");
        run.check(&with(&moved, LIVE, &new_lines[..100]), "first line torn");
        run.check(&run.second, "lines written");
    }
}

#[test]
fn another_kb_gets_there_first_after_a_crash() {
    let run = Run::new(false, 0);
    let whole = &run.second[Path::new(LIVE)];
    run.output.restore(&with(&run.second, LIVE, &whole[..whole.len() - 100]));
    restore(run.kb.cache.path(), &run.cursors[0]);
    Kb::new(2).call(1).project(&run.output);
    run.kb.project(&run.output);
    let report = run.output.verified();
    assert_eq!((report.valid, report.incomplete), (8, 0));
    assert!(run.output.files()[Path::new("audit.jsonl.torn")].starts_with(b"{\"version\":2"));
}

#[test]
fn a_file_that_is_removed_under_a_running_server_is_written_again() {
    for is_default in [false, true] {
        let (kb, output) = (Kb::new(1), Output::new(is_default, 2000));
        let mut projection = kb.open(&output).unwrap();
        projection.catch_up(kb.call(3).writer.log()).unwrap();
        fs::remove_file(&output.settings.path).unwrap();
        projection.catch_up(kb.call(1).writer.log()).unwrap();
        assert_eq!(output.verified().valid, 8);
    }
}
