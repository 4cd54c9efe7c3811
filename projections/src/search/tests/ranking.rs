//! The order of hits, and their snippets.

use super::{Fixture, query};

/// Checks that `text` finds `contents` in the order given, which is not that of their ids.
fn assert_order(text: &str, contents: &[&str]) {
    let pages = Vec::from_iter((0..9).rev().map(|n| format!("m/p{n}")).zip(contents));
    let expected = Vec::from_iter(pages.iter().map(|(id, _)| id.clone()));
    assert_eq!(Fixture::new(&pages).find(text), expected, "for {text:?}");
}

fn snippet(text: &str, content: &str) -> String {
    Fixture::new(&[("m/page", content)]).run(query(text)).hits.remove(0).snippet
}

#[test]
fn the_exact_identifier_comes_first() {
    let exact = format!("{} See OPS-204, --dry-run, foo_bar and C++.", "filler ".repeat(200));
    for (text, loose) in [
        ("OPS-204", "# Ops 204\nops 204 OPS-2045"),
        ("\"OPS-204\"", "# Ops 204\nops 204 OPS-2045"),
        ("--dry-run", "# Dry-run\na dry-run, a dry run"),
        ("foo_bar", "# Foo bar\nfoo bar foo-bar"),
        ("C++", "# C\nC and C#"),
    ] {
        assert_order(text, &[&exact, loose]);
    }
}

#[test]
fn closer_matches_come_first() {
    assert_order("port", &["the port", "the ports", "the report"]);
    assert_order("error budget", &["an error budget here", "budget an error here"]);
}

#[test]
fn titles_and_tags_count_most() {
    let (title, tag) = ("---\ntitle: DNS\n---\nnames", "---\ntags: [dns]\n---\nnames");
    assert_order("dns", &[title, tag, "dns dns dns names"]);
}

#[test]
fn a_question_favours_pages_like_its_best_hits() {
    let best = "expired certificate breaks login: renew tls handshake";
    assert_order(
        "why would an expired certificate break login",
        &[best, "login tls handshake", "login page colours"],
    );
}

#[test]
fn equal_scores_go_by_id() {
    let wiki = Fixture::new(&[("m/b", "same"), ("m/c", "same"), ("m/a", "same")]);
    assert_eq!(wiki.find("same"), ["m/a", "m/b", "m/c"]);
}

#[test]
fn a_short_body_is_its_own_snippet() {
    assert_eq!(snippet("two", "---\ntitle: T\n---\n\none\r\n\ttwo  three\n"), "one two three");
    assert_eq!(snippet("owl", "---\ntitle: Owl\n---\nA bird."), "A bird.");
}

#[test]
fn a_snippet_shows_the_best_passage() {
    for filler in ["Größe été ", "明天检查", "word\n"] {
        let gap = filler.repeat(300);
        let content = format!("{gap} cache {gap} Restarted the CAFÉ cache {gap}");
        let snippet = snippet("cache restarting cafe", &content);
        assert!(snippet.contains("Restarted the CAFÉ cache"), "{snippet}");
        assert!((170..=200).contains(&snippet.chars().count()), "{snippet}");
    }
}

#[test]
fn a_snippet_reaches_the_end_of_a_long_page() {
    let content = format!("{}the needle", "Plain hay, é.\n".repeat(20_000));
    assert!(snippet("needle", &content).ends_with("hay, é. the needle"));
}
