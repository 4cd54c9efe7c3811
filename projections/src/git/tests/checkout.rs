//! What is read from the repository without committing.

use cartographer_schemas::tools::history::ChangeKind;

use super::*;
use crate::git::{commits_between, head_commit};

#[test]
fn git_clean_spares_the_log() {
    let kb = Kb::new();
    fs::remove_dir_all(kb.root.join(".cartographer/.git/refs")).unwrap();
    fs::write(kb.root.join(".git/info/exclude"), "*.swp").unwrap();
    Checkout::open(&kb.root);
    Checkout::open(&kb.root);
    kb.git("clean -xfd");
    assert!(kb.cursor_file().exists());
    let exclude = fs::read_to_string(kb.root.join(".git/info/exclude")).unwrap();
    assert_eq!(exclude, "*.swp\n.cartographer/\n");
}

#[test]
fn a_folder_that_an_enclosing_repository_tracks_gets_no_repository() {
    let outer = Kb::new();
    let tracked = outer.root.join("data");
    Checkout::init(&tracked).unwrap();
    let checkout = Checkout::open(&tracked);
    assert!(checkout.off_reason().unwrap().contains("enclosing"));
    assert_eq!(checkout.target(), None);
    outer.assert_clean();

    let untracked = outer.root.join("dat");
    fs::create_dir(&untracked).unwrap();
    assert!(Checkout::open(&untracked).off_reason().unwrap().contains("not a git repository"));
    Checkout::init(&untracked).unwrap();
    assert_eq!(Checkout::open(&untracked).target().unwrap().branch, "refs/heads/main");
    assert_eq!(git(&untracked, "config merge.conflictStyle"), "zdiff3\n");
}

#[test]
fn a_split_index_turns_the_projection_off() {
    let kb = Kb::new();
    kb.git("config core.splitIndex true");
    assert!(Checkout::open(&kb.root).off_reason().unwrap().contains("core.splitIndex"));
}

#[test]
fn only_a_filter_on_a_given_path_turns_the_projection_off() {
    let kb = Kb::new();
    place(&kb.root, Put("data/.gitattributes", "*.png filter=lfs\n"));
    kb.checkout.check_filters(["data/m/a.md", "logo.png"].into_iter());
    assert_eq!(kb.checkout.off_reason(), None);
    kb.checkout.check_filters(["data/m/logo.png"].into_iter());
    assert!(kb.checkout.off_reason().unwrap().contains("data/m/logo.png"));
}

#[test]
fn a_conflicted_merge_is_busy() {
    let kb = Kb::new();
    for (switch, text) in [("switch -c side", "side"), ("switch main", "main")] {
        kb.git(switch);
        place(&kb.root, Put("data/index.md", text));
        kb.git("commit -am change");
    }
    assert!(!kb.checkout.is_busy());
    try_git(&kb.root, "merge side");
    assert!(kb.checkout.is_busy());
}

#[test]
fn the_remote_and_the_unpushed_count_follow_the_repository() {
    let mut kb = Kb::new();
    assert_eq!((kb.checkout.remote_url(), kb.checkout.unpushed_commits()), (None, None));
    kb.git("remote add origin https://me:p@ss@example.com/kb.git?token=x");
    assert_eq!(kb.checkout.remote_url().unwrap(), "https://example.com/kb.git");
    assert_eq!(kb.checkout.unpushed_commits(), None);
    kb.git("update-ref refs/remotes/origin/main HEAD");
    assert_eq!(kb.checkout.unpushed_commits(), Some(0));
    kb.write("a", &[Put("data/a.md", "a")]);
    kb.catch_up();
    assert_eq!(kb.checkout.unpushed_commits(), Some(1));
}

#[test]
fn past_commits_are_listed_newest_first_with_their_moves() {
    let mut kb = Kb::new();
    let since = kb.clock;
    kb.write("a", &[Put("data/a.md", "some text\n")]);
    kb.write("b", &[Move("data/a.md", "data/b.md")]);
    let before = kb.clock;
    kb.write("c", &[Remove("data/b.md")]);
    kb.catch_up();
    let [moved, added] = commits_between(&kb.root, since, before).unwrap().try_into().unwrap();
    assert_eq!((added.at, &*added.author, &*added.subject), (since, "Grace", "write: a"));
    assert_eq!(added.changes[0].kind, ChangeKind::Added);
    assert_eq!(moved.changes[0].moved_from.as_deref(), Some("data/a.md"));
    assert_eq!(head_commit(&kb.root).unwrap(), kb.git("rev-parse HEAD").trim());
}
