use cartographer_schemas::Code;
use cartographer_schemas::ids::Hash;
use serde_json::json;

use crate::text::{Document, content_hash, reject_frontmatter, section_hash};

fn hash(file: &str) -> Hash {
    let document = Document::parse(file);
    content_hash(&document, document.frontmatter().ok().flatten().as_ref())
}

#[test]
fn splits_every_kind_of_file_and_puts_it_back() {
    for (file, raw, body) in [
        ("---\na: 1\n---\nb\n", Some("a: 1"), "b\n"),
        ("\u{feff}---\r\na: 1\r\nc: 2\n---\r\nb\r\nc", Some("a: 1\nc: 2"), "b\nc"),
        ("--- \na: 1\n\n---\t\n\nb", Some("a: 1\n"), "\nb"),
        ("---\na: b: c\n---", Some("a: b: c"), ""),
        ("---\n---\n", Some(""), ""),
        ("---", None, "---"),
        ("---\na: 1\n----\n", None, "---\na: 1\n----\n"),
        ("\u{feff}b", None, "b"),
        ("", None, ""),
    ] {
        let document = Document::parse(file);
        assert_eq!(document.frontmatter_raw().as_deref(), raw, "{file:?}");
        assert_eq!(document.body(), body, "{file:?}");
        assert_eq!(document.with_body(body), file);
        assert_eq!(document.with_frontmatter_raw(raw.unwrap_or_default()).unwrap(), file);
    }
}

#[test]
fn makes_a_new_page() {
    let values = json!({"type": "Note", "tags": ["a", "b"]});
    let head = Document::parse("").with_frontmatter(values.as_object().unwrap()).unwrap();
    assert_eq!(Document::parse(&head).with_body("Hi"), "---\ntype: Note\ntags: [a, b]\n---\nHi\n");
}

#[test]
fn a_new_body_keeps_the_pages_habits() {
    for (file, body, expected) in [
        ("\u{feff}---\r\na: 1\r\n---\r\nx\r\n", "y\nz", "\u{feff}---\r\na: 1\r\n---\r\ny\r\nz\r\n"),
        ("a\nb\r\nc\r\nd\n", "a\nb\nC\nd\n", "a\nb\r\nC\r\nd\n"),
        ("old", "new", "new"),
        ("old\n", "", ""),
        ("old\n", "x\r\ny", "x\ny\n"),
        ("---\r\na: 1\r\n---", "b", "---\r\na: 1\r\n---\r\nb\r\n"),
        ("old\n", "---\nprose\n---\n", "---\n---\n---\nprose\n---\n"),
    ] {
        assert_eq!(Document::parse(file).with_body(body), expected);
    }
}

#[test]
fn raw_frontmatter_is_checked_and_takes_the_pages_line_ends() {
    let document = Document::parse("---\r\na: 1\r\n---\r\nb");
    assert_eq!(document.with_frontmatter_raw("c: 2 # d\n").unwrap(), "---\r\nc: 2 # d\r\n---\r\nb");
    for (yaml, says) in [
        ("- a", "found a list"),
        ("words", "found a string"),
        ("12", "found a number"),
        ("a: 1\n---\nb: 2", "`---`"),
        ("a: 1\nb: c: d", "line 3"),
    ] {
        let failure = document.with_frontmatter_raw(yaml).unwrap_err();
        assert_eq!(failure.code, Code::InvalidFrontmatter);
        assert!(failure.message.contains(says), "{failure}");
    }
    let long = format!("a: {}", "b".repeat(300_000));
    assert_eq!(document.with_frontmatter_raw(&long).unwrap_err().code, Code::TooLarge);
}

#[test]
fn a_body_may_open_with_a_rule_but_not_with_frontmatter() {
    for body in [
        "---\ntype: Note\n---\nText",
        "\u{feff}---\r\ntags: [a]\r\n---",
        "\n---\n\ntype: Note\n---\n",
        "---\ntype: Note\ntitle: Plan: two\n---\n",
    ] {
        assert_eq!(reject_frontmatter(body).unwrap_err().code, Code::FrontmatterInBody);
    }
    for body in [
        "---\nText",
        "---\nSome prose.\n---\n",
        "---\n\nNote: read this.\n\n---\n",
        "---\nKeep in mind: this is prose.\n---\n",
        "---\n# Heading\n- item\n---\n",
        "Text\n---\ntype: Note\n---\n",
    ] {
        assert_eq!(reject_frontmatter(body), Ok(()), "{body:?}");
    }
}

#[test]
fn the_hash_follows_what_a_page_says() {
    let page = hash("---\na: x\nb: {c: 1, d: 2}\n---\none\n\ntwo\n");
    let restyled = "\u{feff}---\r\nb:\r\n  d: 2\r\n  c: 1\r\na: 'x'\r\ntimestamp: 1\r\n---\r\n";
    assert_eq!(page, hash(&format!("{restyled}one \r\n\t\r\ntwo")));
    for other in [
        "---\na: y\nb: {c: 1, d: 2}\n---\none\n\ntwo\n",
        "---\na: [x]\nb: {c: 1, d: 2}\n---\none\n\ntwo\n",
        "---\na: x\nb: {c: '1', d: 2}\n---\none\n\ntwo\n",
        "---\na: x\nb: {c: 1, d: 2}\n---\none\ntwo\n",
        "---\na: x\nb: {c: 1, d: 2}\n---\n one\n\ntwo\n",
    ] {
        assert_ne!(page, hash(other), "{other:?}");
    }
    assert_eq!(hash("---\na: b: c\n---\n"), hash("---\r\na: b: c \r\n---\r\n"));
    assert_ne!(hash("---\na: b: c\n---\n"), hash("---\na: b: d\n---\n"));
    assert_eq!(section_hash("a \r\nb\r\n"), section_hash("a\nb"));
    assert_ne!(section_hash("a"), hash("a"));
}
