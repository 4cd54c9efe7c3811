use cartographer_schemas::{Code, Failure};
use serde_json::json;

use crate::text::{Document, Edit, apply_edits};

fn edit(file: &str, edits: &[(&str, &str, bool)]) -> Result<(String, usize), Failure> {
    let edits: Vec<_> =
        edits.iter().map(|&(old, new, replace_all)| Edit { old, new, replace_all }).collect();
    apply_edits(file, Document::parse(file).body_span(), &edits)
}

#[test]
fn edits_apply_in_order_and_only_within_their_range() {
    let edited = edit("---\na: a\n---\na aaa", &[("aa", "b", false), ("a", "cc", true)]);
    assert_eq!(edited, Ok(("---\na: a\n---\ncc bcc".into(), 3)));
    let edits = [Edit { old: "a", new: "aa", replace_all: true }; 2];
    assert_eq!(apply_edits("a|a|a", 2..3, &edits), Ok(("a|aaaa|a".into(), 3)));
}

#[test]
fn line_ends_are_matched_and_kept() {
    for (file, old, new, expected) in [
        ("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
        ("a\r\nb\r\nc\r\n", "\nb", "", "a\r\nc\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\nb\r\nc\nd\r\n", "a\nb\nc\nd\n", "a\nB\nc\nd\n", "a\nB\r\nc\nd\r\n"),
        ("a\nb\r\n", "b", "b\nc", "a\nb\r\nc\r\n"),
        ("a\nb\n", "a\r\nb", "c\r\nd", "c\nd\n"),
    ] {
        assert_eq!(edit(file, &[(old, new, false)]).unwrap().0, expected);
    }
}

#[test]
fn a_miss_gives_the_edit_and_the_nearest_lines() {
    let file = "---\na: 1\n---\nIntro\nRestart the resolver at noon.\nOther\n";
    let edits = [("Intro", "Start", false), ("Start\nRestart the resolvers at noon", "", false)];
    let failure = edit(file, &edits).unwrap_err();
    assert_eq!(failure.code, Code::OldStringNotFound);
    assert!(failure.message.starts_with("edit 2: "));
    assert_eq!(
        failure.details["nearest"][0],
        json!({"line": 5, "text": "Restart the resolver at noon."})
    );

    let long = format!("{0} restart the resolver {0}", "é".repeat(5000));
    let failure = edit(&long, &[("restart a resolver", "", false)]).unwrap_err();
    let excerpt = failure.details["nearest"][0]["text"].as_str().unwrap();
    assert!(excerpt.len() <= 300 && excerpt.contains("restart the resolver"));
}

#[test]
fn a_miss_says_what_is_hard_to_see() {
    for (file, old, says) in [
        ("Cafe\u{301}", "Café", "Unicode form"),
        ("a\u{a0}b", "a b", "spaces"),
        ("---\nkey: 1\n---\n", "key", "elsewhere"),
    ] {
        assert!(edit(file, &[(old, "", false)]).unwrap_err().message.contains(says));
    }
}

#[test]
fn ambiguous_empty_and_explosive_edits_are_refused() {
    let failure = edit("x\r\n\r\nx x\r\n", &[("x", "y", false)]).unwrap_err();
    assert_eq!(failure.code, Code::OldStringAmbiguous);
    assert_eq!(
        (&failure.details["count"], &failure.details["lines"]),
        (&json!(3), &json!([1, 3, 3]))
    );
    assert_eq!(edit("x", &[("", "y", true)]).unwrap_err().code, Code::InvalidArgument);
    let many = "x".repeat(200_000);
    assert_eq!(edit(&many, &[("x", &many, true)]).unwrap_err().code, Code::TooLarge);
}
