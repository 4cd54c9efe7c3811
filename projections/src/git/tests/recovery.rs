//! Crashes, lost caches and rebuilds.

use std::collections::BTreeSet;

use super::*;

#[test]
fn a_rebuild_gives_the_same_commits_however_the_live_run_went() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut kb = Kb::new();
        let mut files = BTreeSet::new();
        let mut stale_cursor = Vec::new();
        for _ in 0..80 {
            random_change(&mut kb, &mut random, &mut files);
            match random.u8(..16) {
                0 => stale_cursor = fs::read(kb.cursor_file()).unwrap(),
                1..4 => kb.catch_up(),
                4 | 5 => {
                    kb.catch_up();
                    fs::write(kb.cursor_file(), &stale_cursor).unwrap();
                    kb.restart();
                }
                6 => kb.restart(),
                _ => {}
            }
        }
        kb.write("last", &[Put("last.md", "")]);
        kb.catch_up();
        kb.assert_clean();
        let live = kb.git("log --format=%H%s");
        kb.replace_repository();
        kb.catch_up();
        assert_eq!(kb.git("log --format=%H%s"), live, "seed {seed}");
        kb.assert_clean();
    }
}

fn random_change(kb: &mut Kb, random: &mut fastrand::Rng, files: &mut BTreeSet<String>) {
    let [path, other] = [(); 2].map(|()| format!("data/{}/{}.md", random.u8(..3), random.u8(..3)));
    let text = format!("## {}\n\n", random.u8(..3));
    let op = match random.u8(..5) {
        0 if files.remove(&path) => Remove(&path),
        1 if !files.contains(&other) && files.remove(&path) => Move(&path, &other),
        2 => Insert("data/log.md", &text),
        _ => Put(&path, &text),
    };
    if let Put(new, _) | Move(_, new) = op {
        files.insert(new.to_owned());
    }
    if random.u8(..3) == 0 { kb.edit(&[op]) } else { kb.write(&path, &[op]) }
}

#[test]
fn a_rebuild_makes_every_branch_and_checks_out_the_last() {
    let mut kb = Kb::new();
    kb.git("switch -c side");
    kb.write("a", &[Put("data/a.md", "a")]);
    kb.catch_up();
    let live = kb.git("branch -v --no-abbrev");
    kb.replace_repository();
    kb.catch_up();
    assert_eq!(kb.git("branch -v --no-abbrev"), live);
    kb.assert_clean();
}

#[test]
fn a_lost_cursor_does_not_bring_back_a_commit_that_was_reset_away() {
    let mut kb = Kb::new();
    kb.write("a", &[Put("data/a.md", "a")]);
    kb.catch_up();
    kb.git("reset --hard HEAD~1");
    fs::remove_dir_all(kb.cursor_file().parent().unwrap()).unwrap();
    kb.restart();
    kb.catch_up();
    assert!(kb.history().is_empty());
}

#[test]
fn a_new_repository_that_a_person_has_filled_gets_no_old_versions() {
    let mut kb = Kb::new();
    kb.write("a", &[Put("data/a.md", "one"), Put("data/b.md", "b")]);
    kb.write("a", &[Put("data/a.md", "two"), Remove("data/b.md")]);
    kb.catch_up();
    kb.replace_repository();
    kb.git("add -A");
    kb.git("commit -m fresh");
    kb.catch_up();
    assert_eq!(kb.git("log --format=%s"), "fresh\n");
}

/// Stops an update between the index and the ref, and leaves both locks as a kill would.
fn crash_half_way(kb: &mut Kb) {
    let git_dir = kb.root.join(".git");
    let obstacle = git_dir.join("logs/refs/heads/main");
    fs::remove_file(&obstacle).unwrap();
    fs::create_dir(&obstacle).unwrap();
    kb.edit(&[Put("data/hand.md", "hand")]);
    kb.write("a", &[Put("data/a.md", "a")]);
    kb.try_catch_up().unwrap_err();
    fs::remove_dir(obstacle).unwrap();
    for lock in ["index.lock", "refs/heads/main.lock"] {
        fs::write(git_dir.join(lock), crate::git::store::LOCK_MARK).unwrap();
    }
    assert_eq!(kb.git("status --porcelain"), "A  data/a.md\nA  data/hand.md\n");
}

#[test]
fn a_half_done_update_is_finished_at_the_next_start() {
    let mut kb = Kb::new();
    crash_half_way(&mut kb);
    kb.restart();
    kb.catch_up();
    assert_eq!(kb.history(), ["external: data/hand.md: A data/hand.md", "write: a: A data/a.md"]);
    kb.assert_clean();
    kb.git("commit --allow-empty -m unlocked");
}

#[test]
fn a_commit_made_over_a_half_done_update_keeps_our_pages() {
    let mut kb = Kb::new();
    crash_half_way(&mut kb);
    for lock in [".git/index.lock", ".git/refs/heads/main.lock"] {
        fs::remove_file(kb.root.join(lock)).unwrap();
    }
    kb.git("commit -m mine");
    kb.restart();
    kb.catch_up();
    assert_eq!(kb.history(), ["mine: A data/a.md A data/hand.md"]);
    kb.assert_clean();
}
