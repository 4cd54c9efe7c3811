//! However the index came to be, it answers as a fresh one does.

use std::fs;
use std::path::{Path, PathBuf};

use cartographer_engine::wiki::Draft;
use fastrand::Rng;

use super::{Fixture, Query, describe, fresh_index, ids, path, put, query};

const WORDS: [&str; 20] = [
    "restart",
    "restarts",
    "Restarting",
    "resolver",
    "solve",
    "the",
    "of",
    "S3",
    "OPS-204",
    "ops",
    "--dry-run",
    "C++",
    "Café",
    "cafe\u{301}s",
    "备份服务器",
    "备",
    "ｶﾞｲﾄﾞ",
    "\n",
    "ǆ…㍿",
    "\u{301}",
];

fn words(rng: &mut Rng, max: usize) -> String {
    let words = (0..rng.usize(1..=max)).map(|_| WORDS[rng.usize(..WORDS.len())]);
    Vec::from_iter(words).join(" ")
}

fn edit_at_random(rng: &mut Rng, draft: &mut Draft) {
    let [id, other] = [(); 2].map(|()| format!("m/p{}", rng.u8(..60)));
    let Some(from) = draft.page(&id).map(|file| file.path().to_owned()) else {
        let [title, tag] = [(); 2].map(|()| words(rng, 2));
        let content = format!("---\ntitle: {title:?}\ntags: [{tag:?}]\n---\n{}", words(rng, 90));
        return put(draft, &id, content);
    };
    let expanded = path(draft, &format!("{id}/index"));
    match rng.u8(..4) {
        0 => draft.remove(&from),
        1 if draft.page(&other).is_none() => draft.rename(&from, &path(draft, &other)),
        2 if from != expanded => draft.rename(&from, &expanded),
        _ => drop(draft.put(&from, words(rng, 90)).unwrap()),
    }
}

fn segment_files(wiki: &Fixture) -> Vec<PathBuf> {
    let mut files =
        Vec::from_iter(fs::read_dir(wiki.index_dir()).unwrap().map(|entry| entry.unwrap().path()));
    files.sort();
    files
}

fn numbered_pages(count: usize) -> Vec<(String, String)> {
    (0..count).map(|n| (format!("m/p{n}"), format!("common word{n}"))).collect()
}

#[test]
fn any_history_answers_as_a_fresh_build() {
    for seed in 0..6 {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut wiki = Fixture::new(&[("m/first", "restart")]);
        let mut snapshots = Vec::new();
        for _ in 0..25 {
            wiki.change(|draft| {
                (0..rng.usize(1..25)).for_each(|_| edit_at_random(&mut rng, draft))
            });
            snapshots.push(wiki.wiki.clone());
            match rng.u8(..5) {
                0 => wiki.search.catch_up(&wiki.wiki).unwrap(),
                1 => wiki.search.close(&wiki.wiki).unwrap(),
                2 => wiki.reopen(),
                _ => {}
            }
            for snapshot in [&snapshots[rng.usize(..snapshots.len())], &wiki.wiki] {
                let fresh = fresh_index(snapshot);
                for text in [words(&mut rng, 2), words(&mut rng, 8)] {
                    let query = Query { scope: ["", "m/p1"][rng.usize(..2)], ..query(&text) };
                    let [kept, fresh] =
                        [&wiki.search, &fresh].map(|it| it.query(snapshot, &query).unwrap());
                    assert_eq!(describe(&kept), describe(&fresh), "for {text:?}");
                }
            }
        }
    }
}

#[test]
fn a_write_is_found_at_once_and_costs_no_commit() {
    let mut wiki = Fixture::new(&numbered_pages(30));
    wiki.reopen();
    let (before, files) = (wiki.wiki.clone(), segment_files(&wiki));
    wiki.change(|draft| put(draft, "m/p29", "changed"));
    assert_eq!(wiki.find("changed"), ["m/p29"]);
    assert!(wiki.find("word29").is_empty());
    assert_eq!(ids(&wiki.search.query(&before, &query("word29")).unwrap()), ["m/p29"]);

    wiki.search.close(&wiki.wiki).unwrap();
    wiki.reopen();
    assert_eq!(wiki.find("changed"), ["m/p29"]);
    assert_eq!(segment_files(&wiki), files);
}

#[test]
fn segments_merge() {
    let mut wiki = Fixture::new(&numbered_pages(1));
    for batch in numbered_pages(400).chunks(20) {
        wiki.change(|draft| batch.iter().for_each(|(id, content)| put(draft, id, content)));
        wiki.search.close(&wiki.wiki).unwrap();
        assert!((1..=4).contains(&segment_files(&wiki).len()));
    }
    assert_eq!(wiki.run(query("common")).total, 400);
}

#[test]
fn a_bulk_change_is_committed_by_the_query_that_meets_it() {
    let wiki = Fixture::new(&numbered_pages(4200));
    assert_eq!(wiki.search.query(&wiki.wiki, &query("common")).unwrap().total, 4200);
    assert_eq!(segment_files(&wiki).len(), 2);
}

#[test]
fn damaged_files_are_rebuilt() {
    fn rewrite(file: &Path, damage: impl Fn(&mut Vec<u8>)) {
        let mut bytes = fs::read(file).unwrap();
        damage(&mut bytes);
        fs::write(file, bytes).unwrap();
    }
    let damages: [fn(&Path); 5] = [
        |file| rewrite(file, |bytes| bytes[900] ^= 1),
        |file| rewrite(file, |bytes| bytes.truncate(900)),
        |file| rewrite(file, Vec::clear),
        |file| fs::remove_file(file).unwrap(),
        |file| fs::remove_dir_all(file.parent().unwrap()).unwrap(),
    ];
    let mut wiki = Fixture::new(&numbered_pages(30));
    wiki.reopen();
    for damage in damages {
        let file = segment_files(&wiki).remove(0);
        damage(&file);
        assert_eq!(wiki.run(query("common")).total, 30);
        wiki.reopen();
        assert_eq!(wiki.run(query("common")).total, 30);
        assert!(matches!(&segment_files(&wiki)[..], [rebuilt] if *rebuilt != file));
    }
}

#[test]
fn the_index_of_another_log_is_not_believed() {
    let mut theirs = Fixture::new(&[("m/a", "theirs")]);
    theirs.reopen();
    let mut ours = Fixture::new(&[("m/a", "ours")]);
    fs::copy(&segment_files(&theirs)[0], ours.index_dir().join("copied.segment")).unwrap();
    ours.reopen();
    assert_eq!(ours.find("ours"), ["m/a"]);
    assert!(ours.find("theirs").is_empty());
}

#[test]
fn a_rebuild_leaves_no_trace_of_past_versions() {
    let mut wiki = Fixture::new(&numbered_pages(30));
    wiki.reopen();
    wiki.change(|draft| put(draft, "m/p29", "changed"));
    let holds_old_word = || {
        let holds = |file| memchr::memmem::find(&fs::read(file).unwrap(), b"word29").is_some();
        segment_files(&wiki).iter().any(holds)
    };
    assert!(holds_old_word());
    wiki.search.rebuild(&wiki.wiki).unwrap();
    assert!(!holds_old_word());
}
