//! A person edits files and runs git beside the projection.

use super::*;

const INDEX: &str = "data/index.md";

fn write_and_catch_up(kb: &mut Kb) {
    kb.write("w", &[Put("data/w.md", "w")]);
    kb.catch_up();
}

#[test]
fn hand_edits_wait_for_the_next_write_across_a_restart() {
    let mut kb = Kb::new();
    kb.edit(&[Put("data/a.md", "a"), Put("data/gone.md", "x")]);
    kb.edit(&[Remove("data/gone.md"), Move(INDEX, "data/home.md")]);
    kb.catch_up();
    assert!(kb.history().is_empty());
    kb.restart();
    write_and_catch_up(&mut kb);
    let edits = "external: 3 files: A data/a.md R100 data/index.md data/home.md";
    assert_eq!(kb.history(), [edits, "write: w: A data/w.md"]);
    kb.assert_clean();
}

#[test]
fn staged_files_stay_staged_until_a_write_builds_on_them() {
    let mut kb = Kb::new();
    place(&kb.root, Put("draft.txt", "draft"));
    place(&kb.root, Put(".env", "secret"));
    kb.edit(&[Put(INDEX, "staged")]);
    kb.git("add draft.txt data/index.md");
    write_and_catch_up(&mut kb);
    assert_eq!(kb.history(), ["write: w: A data/w.md"]);
    assert_eq!(kb.git("status --porcelain"), "M  data/index.md\nA  draft.txt\n?? .env\n");
    kb.restart();
    kb.write("home", &[Move(INDEX, "data/home.md")]);
    kb.catch_up();
    assert_eq!(kb.git("show HEAD:data/home.md"), "staged");
    assert_eq!(kb.git("status --porcelain"), "A  draft.txt\n?? .env\n");
}

#[test]
fn an_edit_that_the_person_has_dealt_with_is_not_committed() {
    let ways: [&[&str]; 4] = [
        &["commit -am mine"],
        &["stash"],
        &["reset --hard"],
        &["switch -c side", "commit -am mine", "switch main"],
    ];
    for (commands, edits_again) in ways.iter().flat_map(|way| [(way, false), (way, true)]) {
        let mut kb = Kb::new();
        kb.edit(&[Put(INDEX, "logged")]);
        if edits_again {
            place(&kb.root, Put(INDEX, "not logged yet"));
        }
        commands.iter().for_each(|command| _ = kb.git(command));
        let theirs = kb.git("rev-parse HEAD");
        write_and_catch_up(&mut kb);
        assert_eq!(kb.git("rev-parse HEAD~1"), theirs, "{commands:?}");
        kb.assert_clean();
    }
}

#[test]
fn an_edit_that_the_person_left_uncommitted_follows_them_to_a_new_branch() {
    let mut kb = Kb::new();
    kb.edit(&[Put(INDEX, "mine")]);
    kb.git("switch -c side");
    write_and_catch_up(&mut kb);
    assert_eq!(kb.history(), ["external: data/index.md: M data/index.md", "write: w: A data/w.md"]);
    kb.assert_clean();
}

#[test]
fn a_late_write_does_not_undo_the_commit_that_overtook_it() {
    let mut kb = Kb::new();
    kb.write("one", &[Put(INDEX, "one"), Put("data/a.md", "a")]);
    kb.write("two", &[Put(INDEX, "two")]);
    place(&kb.root, Put(INDEX, "three"));
    kb.git("commit -am mine");
    kb.catch_up();
    assert_eq!(kb.history(), ["mine: M data/index.md", "write: one: A data/a.md"]);
    kb.assert_clean();
}

#[test]
fn a_write_goes_on_the_branch_that_it_was_made_on() {
    let mut kb = Kb::new();
    kb.write("a", &[Put("data/a.md", "a")]);
    kb.git("switch -c side");
    kb.write("b", &[Move("data/a.md", "data/b.md")]);
    kb.catch_up();
    assert_eq!(kb.git("show main:data/a.md"), "a");
    assert_eq!(kb.history(), ["write: b: A data/b.md"]);
    assert_eq!(kb.git("show side:data/b.md"), "a");
    kb.assert_clean();
}

#[test]
fn a_renamed_branch_is_not_made_again() {
    let mut kb = Kb::new();
    kb.write("a", &[Put("data/a.md", "a")]);
    kb.git("branch -m trunk");
    kb.catch_up();
    assert_eq!(kb.git("branch"), "* trunk\n");
    kb.assert_clean();
}

#[test]
fn a_detached_head_and_packed_refs_take_commits() {
    let mut kb = Kb::new();
    kb.git("pack-refs --all");
    write_and_catch_up(&mut kb);
    kb.git("switch --detach");
    kb.write("a", &[Put("data/a.md", "a")]);
    kb.catch_up();
    assert_eq!(kb.git("rev-parse HEAD~1"), kb.git("rev-parse main"));
    assert_eq!(kb.history().len(), 2);
    kb.assert_clean();
}

#[test]
fn a_linked_worktree_takes_commits_on_its_own_branch() {
    let main = Kb::new();
    let mut kb = Kb::with(|root| {
        fs::remove_dir_all(root.join(".cartographer")).unwrap();
        main.git(&format!("worktree add -b side {}", root.display()));
        fs::create_dir_all(root.join(".cartographer/log")).unwrap();
    });
    write_and_catch_up(&mut kb);
    assert_eq!(main.git("show side:data/w.md"), "w");
    kb.assert_clean();
    main.assert_clean();
}

#[test]
fn a_submodule_is_left_alone() {
    let mut kb = Kb::new();
    let commit = kb.git("rev-parse HEAD");
    kb.git(&format!("update-index --add --cacheinfo 160000,{},skills", commit.trim()));
    kb.git("commit -m submodule");
    kb.write("s", &[Put("skills/s.md", "s"), Put("data/a.md", "a")]);
    kb.catch_up();
    assert_eq!(kb.history(), ["submodule: A skills", "write: s: A data/a.md"]);
}

#[test]
fn the_projection_waits_for_locks_and_merges() {
    for file in ["index.lock", "refs/heads/main.lock", "MERGE_HEAD"] {
        let mut kb = Kb::new();
        let theirs = kb.root.join(".git").join(file);
        fs::write(&theirs, "").unwrap();
        kb.write("a", &[Put("data/a.md", "a")]);
        assert!(kb.try_catch_up().unwrap_err().starts_with("waiting"));
        fs::remove_file(theirs).unwrap();
        kb.projection.close().unwrap();
        assert_eq!(kb.history(), ["write: a: A data/a.md"]);
        kb.assert_clean();
    }
}

#[test]
fn an_edit_in_the_same_second_as_git_add_stays_visible() {
    let mut kb = Kb::new();
    let backdate = |path| {
        let file = fs::File::open(kb.root.join(path)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30)).unwrap();
    };
    kb.git("config core.trustctime false");
    place(&kb.root, Put("draft.txt", "one"));
    backdate("draft.txt");
    kb.git("add draft.txt");
    place(&kb.root, Put("draft.txt", "two"));
    backdate("draft.txt");
    backdate(".git/index");
    write_and_catch_up(&mut kb);
    assert_eq!(kb.git("status --porcelain"), "AM draft.txt\n");
}

#[test]
fn every_index_version_keeps_the_entries_and_flags_of_others() {
    for version in 2..=4 {
        let mut kb = Kb::new();
        let long = format!("data/{}", "long".repeat(50));
        for path in [&long, "data/w.md.txt", "zebra", "intended"] {
            place(&kb.root, Put(path, "text"));
        }
        kb.git("add data zebra");
        if version > 2 {
            kb.git("add --intent-to-add intended");
        }
        kb.git(&format!("update-index --index-version {version} --untracked-cache"));
        let before = kb.git("status --porcelain");
        write_and_catch_up(&mut kb);
        assert_eq!(kb.git("status --porcelain"), before);
        kb.git("fsck --strict");
    }
}

#[test]
fn a_cut_index_is_an_error_and_is_left_as_it_is() {
    let mut kb = Kb::new();
    let file = kb.root.join(".git/index");
    let whole = fs::read(&file).unwrap();
    kb.write("a", &[Put("data/a.md", "a")]);
    for bytes in 0..whole.len() {
        fs::write(&file, &whole[..bytes]).unwrap();
        assert!(kb.try_catch_up().unwrap_err().contains("index is damaged"));
        assert_eq!(fs::read(&file).unwrap(), whole[..bytes]);
    }
}
