//! Whatever came before, a kept cache reports what a fresh one does.

use std::collections::BTreeSet;
use std::sync::Arc;

use cartographer_schemas::tools::checks::Lint;
use fastrand::Rng;
use jiff::Timestamp;

use super::{Inspection, Linter};
use crate::log::signing::SigningKey;
use crate::log::{FileStorage, Opened};
use crate::wiki::{Draft, Layout, Wiki};

const FOLDERS: [&str; 7] = ["", "m/", "m/a/", "m/a/", "m/a/b/", "n/", "n/e\u{301}/"];
const NAMES: [&str; 8] = ["a", "b", "B", "\u{e9}", "index", "index", "_map", "_archive"];
const PREFIXES: [&str; 9] = ["", "", "../", "/", "m/", "/m/a/", "a/", "n/", "n/\u{e9}/"];
const TARGETS: [&str; 10] =
    ["a", "b", "b.md", "\u{e9}", "index.md", "a/", "p.png", "nick", "a#One", "b#Two"];
const FIELDS: [&str; 9] = [
    "type: Map",
    "type: Note",
    "aliases: [nick]",
    "status: imported",
    "review_after: 1969-01-01",
    "require_index_entry: true",
    "required_fields: [status, status]",
    "machine_path_allow_prefixes: [/home/app]",
    "bad: a: b",
];
const LINES: [&str; 4] = ["# One", "# Two", "[same](#One)", "/home/app/x"];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn page(random: &mut Rng) -> String {
    let fields: Vec<_> = FIELDS.into_iter().filter(|_| random.u8(..4) == 0).collect();
    let line = |_| {
        let target = [pick(random, &PREFIXES), pick(random, &TARGETS)].concat();
        match random.u8(..3) {
            0 => format!("[[{target}]]\n\n"),
            1 => format!("[label]({target})\n\n"),
            _ => format!("{}\n\n", pick(random, &LINES)),
        }
    };
    format!("---\n{}\n---\n{}", fields.join("\n"), (0..6).map(line).collect::<String>())
}

fn change(draft: &mut Draft, random: &mut Rng) {
    let layout = draft.layout();
    let folder = layout.path(pick(random, &FOLDERS));
    let path = format!("{folder}{}.md", pick(random, &NAMES));
    let existing = random.choice(draft.files()).map(|file| file.path().to_owned());
    match (random.u8(..40), existing) {
        (0, _) => (0..51).for_each(|number| _ = draft.put(&format!("{folder}{number}.md"), "")),
        (1..4, _) => {
            let files: Vec<_> = draft.files_under(&folder).cloned().collect();
            files.iter().for_each(|file| draft.remove(file.path()));
        }
        (4, _) => _ = draft.put(&path, "x".repeat(30_001)),
        (5, _) => _ = draft.put(&path, &b"\xff"[..]),
        (6..9, _) => _ = draft.put(&format!("{folder}p.png"), "image"),
        (9..14, Some(old)) => draft.remove(&old),
        (14..18, Some(old)) if draft.file(&path).is_none() => draft.rename(&old, &path),
        _ => _ = draft.put(&path, page(random)),
    }
}

#[test]
fn incremental_lint_equals_a_fresh_one() {
    let dir = tempfile::tempdir().unwrap();
    let storage = FileStorage::new(dir.path().to_owned(), dir.path().join("aside"));
    let opened = Opened::check(Arc::new(storage), None, &[], &|_| ()).unwrap();
    let now = Timestamp::UNIX_EPOCH;
    let writer = opened.resume(SigningKey::from_bytes(&[1; 32]), [1; 32], None, now).unwrap();
    let mut checks_seen = BTreeSet::new();
    // Seed 73 has a new page hide an `index.md` that others link to by name.
    for seed in (0..24).chain([73]) {
        let (mut random, linter) = (Rng::with_seed(seed), Linter::default());
        let mut draft = Draft::new(Wiki::empty(writer.log().clone()), now);
        draft.set(Layout::ADOPTED_VALUE, (seed % 2 == 1).then(Default::default));
        let (unkept, mut versions) = (draft.layout().path("m/p.png"), Vec::new());
        for step in 0..60_usize {
            (0..random.usize(1..4)).for_each(|_| change(&mut draft, &mut random));
            versions.push(Wiki::clone(&draft));
            // A reader may hold an older version than the one last linted.
            let wiki = &versions[step.saturating_sub(random.usize(..2))];
            let unkept = &[&*unkept][..step / 40];
            let (inspection, args) = (Inspection { wiki, unkept, now }, Lint::default());
            let fresh = Linter::default().lint(inspection, &args).unwrap();
            assert_eq!(linter.lint(inspection, &args).unwrap(), fresh, "seed {seed}, step {step}");
            assert!(fresh.findings.is_sorted_by_key(|it| (&it.path, it.check, &it.message)));
            checks_seen.extend(fresh.tally.counts_by_check.into_keys());
        }
    }
    assert_eq!(checks_seen.len(), 16, "only {checks_seen:?} came up");
}
