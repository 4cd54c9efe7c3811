use cartographer_schemas::{Code, Failure};
use serde_json::{Value, json};

use crate::text::{Document, Frontmatter, FrontmatterError};

fn page(yaml: &str) -> String {
    format!("---\n{yaml}\n---\nBody\n")
}

fn parse(yaml: &str) -> Result<Frontmatter, FrontmatterError> {
    Document::parse(&page(yaml)).frontmatter().map(Option::unwrap)
}

fn merge(file: &str, set: &Value) -> Result<String, Failure> {
    Document::parse(file).merge_frontmatter(set.as_object().unwrap(), &[])
}

/// Checks a merge with both kinds of line end.
#[track_caller]
fn check(before: &str, set: Value, after: &str) {
    for ending in ["\n", "\r\n"] {
        let merged = merge(&page(before).replace('\n', ending), &set);
        assert_eq!(merged, Ok(page(after).replace('\n', ending)));
    }
}

#[test]
fn scalars_read_back_as_written() {
    let yaml = "a: [2031-02-03, no, 007, 1.10, '1.10', 0x1F, 1e3, 12345678901234567890123, !!str 1]
b: [2031, -1.5, True, ~, !custom x]\nc:\n1: one";
    let expected = json!({
        "a": ["2031-02-03", "no", "007", "1.10", "1.10", "0x1F", "1e3", "12345678901234567890123", "1"],
        "b": [2031, -1.5, true, null, "x"], "c": null, "1": "one",
    });
    assert_eq!(Value::from(parse(yaml).unwrap().to_json()), expected);
}

#[test]
fn nested_values_read_as_yaml_reads_them() {
    let yaml = "owner: &o\n  name: A\n  type: team\nsteps:\n- do: x\n- *o
description: >\n  Note: x\n  y\n\"type\": Note\ntags: [a,\n  b]";
    let frontmatter = parse(yaml).unwrap();
    let owner = json!({"name": "A", "type": "team"});
    let expected = json!({
        "owner": owner, "steps": [{"do": "x"}, owner],
        "description": "Note: x y\n", "type": "Note", "tags": ["a", "b"],
    });
    assert_eq!(Value::from(frontmatter.to_json()), expected);
    assert_eq!(frontmatter.get("steps").unwrap().leaves().collect::<Vec<_>>(), ["x", "A", "team"]);
}

#[test]
fn errors_name_the_line_in_the_file() {
    for yaml in [
        "type: Note\ntitle: Plan: two\nz: 1",
        "type: Note\ncreated: {{date}}\nz: 1",
        "type: Note\n'type': Again\nz: 1",
        "type: Note\nb: *missing",
        "type: Note\nb: &loop [*loop]",
        "type: Note\nb: [open",
        "type: Note\n: no key",
    ] {
        assert_eq!(parse(yaml).unwrap_err().line, 3, "{yaml}");
        assert_eq!(merge(&page(yaml), &json!({"a": 1})).unwrap_err().details["line"], 3);
    }
}

#[test]
fn size_and_depth_are_bounded() {
    let nested = |levels| format!("a: {}{}", "[".repeat(levels), "]".repeat(levels));
    assert!(parse(&nested(63)).is_ok());
    assert!(parse(&nested(64)).unwrap_err().message.contains("64 levels"));
    assert!(parse(&nested(100_000)).is_err());
    let doubling: String =
        (1..40).map(|n| format!("\nk{n}: &k{n} [*k{0}, *k{0}]", n - 1)).collect();
    assert!(parse(&format!("k0: &k0 x{doubling}")).unwrap_err().message.contains("aliases"));

    let deep = |levels| json!({"a": (0..levels).fold(json!(1), |inner, _| json!([inner]))});
    assert!(merge("", &deep(63)).is_ok());
    assert_eq!(merge("", &deep(64)).unwrap_err().code, Code::TooLarge);
    assert_eq!(merge("", &json!({"a": "b".repeat(300_000)})).unwrap_err().code, Code::TooLarge);
}

#[test]
fn new_values_are_quoted_only_where_they_must_be() {
    let set = json!({
        "a": "Plan: phase two", "b": "'x' marks it", "c": "- draft", "d": 12345678, "e": "007",
        "f": {"slo": {"p99": 200}}, "g": ["it's", "b,c"], "h": "2031-02-03", "i": "no",
        "j": [{"k": 1, "l": []}], "m": "two\nlines",
    });
    let expected = r#"# Kept
a: "Plan: phase two"
b: "'x' marks it"
c: "- draft"
d: 12345678
e: "007"
f:
  slo:
    p99: 200
g: [it's, "b,c"]
h: 2031-02-03
i: "no"
j:
  - k: 1
    l: []
m: |-
  two
  lines"#;
    check("# Kept", set, expected);
}

#[test]
fn a_changed_scalar_keeps_its_place_quotes_and_comment() {
    let page = |state| format!("due: 2031-02-03\nstate: {state}  # old or new\nzip: \"01234\"");
    check(&page("old"), json!({"state": "new", "zip": "01234"}), &page("new"));
    check(
        "a:   'x'\nb: \"y # z\" # c",
        json!({"a": "it's", "b": "w"}),
        "a:   'it''s'\nb: \"w\" # c",
    );
    check("a: # c\nb:\nc: 1", json!({"a": 1, "b": 2}), "a: 1 # c\nb: 2\nc: 1");
    check("a: > # c\n  x\n\n# d\nb: 1", json!({"a": "y"}), "a: y # c\n\n# d\nb: 1");
    check("a: |\n  # x\nb: 1", json!({"a": "y\nz\n"}), "a: |\n  y\n  z\nb: 1");
    check("a: |\nb: 1", json!({"a": "y"}), "a: y\nb: 1");
    check("a: x\n  y # c\nb: 1", json!({"a": {"z": 1}}), "a: # c\n  z: 1\nb: 1");
    check("  é: é\n  b: !!str 1", json!({"b": 2, "c": 3}), "  é: é\n  b: 2\n  c: 3");
    check("? a\n: 1\nb: 2", json!({"a": 3}), "a: 3\nb: 2");
}

#[test]
fn a_changed_collection_keeps_its_style_and_its_other_members() {
    check(
        "t: [ 'a',\n  'b' ] # c",
        json!({"t": ["a", "b", "c"]}),
        "t: [ 'a',\n  'b',\n  'c' ] # c",
    );
    check("t: [a, b]", json!({"t": []}), "t: []");
    check(
        "t: # c\n- a # first\n# about b\n- \"b\"\nz: 1",
        json!({"t": ["b", "c", "a"]}),
        "t: # c\n# about b\n- \"b\"\n- \"c\"\n- a # first\nz: 1",
    );
    check("t:\n  -\n  -\nz: 1", json!({"t": [null, 1]}), "t:\n  -\n  - 1\nz: 1");
    check("t: # c\n  - a\nz: 1", json!({"t": []}), "t: [] # c\nz: 1");
    check(
        "o:\n    name: A # who\n    type: team # what\nz: 1",
        json!({"o": {"name": "B", "type": "team", "size": 3}}),
        "o:\n    name: B # who\n    type: team # what\n    size: 3\nz: 1",
    );
    check(r#"{"a": 1, "b": 2}"#, json!({"a": null, "c": "x"}), r#"{"b": 2, "c": "x"}"#);
    check("{}", json!({"a": 1}), "{a: 1}");
}

#[test]
fn removing_a_key_removes_only_its_lines() {
    check("a: 1\nb:\n  - x\n\n# about c\nc: 2", json!({"b": null}), "a: 1\n\n# about c\nc: 2");
    let unset = ["a".to_owned(), "absent".to_owned()];
    let merged = Document::parse(&page("a: 1\nb:")).merge_frontmatter(&Default::default(), &unset);
    assert_eq!(merged, Ok(page("b:")));
}

#[test]
fn a_page_without_a_block_gains_one_only_when_needed() {
    let merged = merge("\u{feff}# T\r\n", &json!({"a": 1}));
    assert_eq!(merged.unwrap(), "\u{feff}---\r\na: 1\r\n---\r\n# T\r\n");
    assert_eq!(merge("# T", &json!({"a": null})).unwrap(), "# T");
}

#[test]
fn whole_frontmatter_keeps_unchanged_entries_and_replaces_a_broken_block() {
    let values = json!({"c": null, "b": "007"});
    let write = |yaml| Document::parse(&page(yaml)).with_frontmatter(values.as_object().unwrap());
    assert_eq!(write("a: 1\nb: 007 # bond"), Ok(page("b: 007 # bond\nc: null")));
    assert_eq!(write("a: b: c"), Ok(page("c: null\nb: \"007\"")));
}

#[test]
fn a_change_that_would_alter_an_alias_is_refused() {
    let failure = merge(&page("a: &x [1]\nb: *x"), &json!({"a": [2]})).unwrap_err();
    assert_eq!(failure.code, Code::InvalidFrontmatter);
    check("a: &x [1]\nb: *x", json!({"b": [2]}), "a: &x [1]\nb: [2]");
}
