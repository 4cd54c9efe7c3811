//! `lint`, `validate` and `gate_check`.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, note};

/// A standard KB with these files under `data/`.
fn standard(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_files(&[("data/index.md", "# KB\n"), ("data/log.md", "# Log\n")]);
    files.iter().for_each(|(path, text)| sandbox.write(&format!("data/{path}"), text));
    sandbox
}

/// A `Note` whose body starts on line 4.
fn page(body: &str) -> String {
    format!("---\ntype: Note\n---\n{body}")
}

/// Each finding as `path:line check`.
fn lint(server: &mut Client, arguments: Value) -> Vec<String> {
    let brief = |it: &Value| {
        let line = it.get("line").map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line} {}", it["path"].as_str().unwrap(), it["check"].as_str().unwrap())
    };
    server.call("lint", arguments)["findings"].as_array().unwrap().iter().map(brief).collect()
}

fn validate(server: &mut Client, scope: &str) -> Vec<String> {
    let text = server.call("validate", json!({"scope": scope}));
    text.as_str().unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn broken_links_and_anchors_are_found_with_their_line_and_follow_writes() {
    let body = "[[ops/dns#Nope]] [[ops/dns#Set up]] [top](#here)\n![i](missing.png)\n\
        [[ops/ghost]] and [again](ghost.md)\n`[[ops/code]]`\n```\n[[ -f x ]] [[servers]]\n```\n# Here";
    let sandbox = standard(&[
        ("ops/a.md", &page(body)),
        ("ops/dns/index.md", &page("## Set up")),
        ("ops/index.md", "[gone](/ops/gone.md)"),
    ]);
    let mut server = sandbox.serve();
    let broken = ["ops/a.md:4 broken_anchor", "ops/a.md:6 broken_link", "ops/a.md:5 broken_link"];
    assert_eq!(
        lint(&mut server, json!({})),
        [&broken[..], &["ops/index.md:1 broken_link"]].concat()
    );
    server.call("concept_write", note("ops/ghost", ""));
    server.call(
        "concept_write",
        json!({"id": "ops/dns", "body": "# Nope\n# Set up", "mode": "overwrite"}),
    );
    server.call("concept_write", note("ops/gone", ""));
    let report = server.call("lint", json!({}));
    assert_eq!(report["findings"][0]["message"], "link target not found: ops/missing.png");
    assert_eq!(report["count"], 1);
}

#[test]
fn files_that_are_left_alone_are_neither_missing_nor_orphans() {
    let body = "[a](huge.bin) [b](../notes.txt) [c](.env) [d](private/x.md) [e](../none.txt)";
    let sandbox = standard(&[
        ("ops/dns/index.md", &page(body)),
        ("ops/dns/.DS_Store", "junk"),
        ("ops/dns/.gitignore", "private/"),
        ("ops/dns/private/x.md", ""),
        ("ops/notes.txt", ""),
    ]);
    sandbox.write("data/ops/dns/huge.bin", vec![0; 17 << 20]);
    let mut server = sandbox.serve();
    assert_eq!(lint(&mut server, json!({})), ["ops/dns.md:4 broken_link"]);
    sandbox.write("data/ops/none.txt", "");
    server.call("reindex", json!({}));
    let clean = json!({"count": 0, "findings": [], "findings_omitted": 0, "counts_by_check": {},
        "counts_by_severity": {}});
    assert_eq!(server.call("lint", json!({})), clean);
}

#[test]
fn claims_and_contracts_are_checked() {
    let contract = "---\ntype: Map\nrequired_fields: [owner]\nrequired_fields.Runbook: [tags]\n\
        required_fields.: [a]\nrequire_index_entry: true\n\
        machine_path_allow_prefixes: [/home/app, relative]\n---\n";
    let paths = "---\ntype: Note\nowner: me\nreview_after: 2999-01-01\n---\n\
        https://x.org/home/a docs/home/b /home/app/c.\n`/home/apple`, ~/d";
    let sandbox = standard(&[
        ("ops/_map.md", contract),
        ("ops/index.md", "[[ops/paths]]"),
        ("ops/paths.md", paths),
        (
            "ops/old.md",
            "---\ntype: Runbook\ntags: ['']\nstatus: imported\nreview_after: 2001-01-01\n---\n",
        ),
        ("past/_archive.md", "---\ntype: Archive\n---\n"),
    ]);
    let mut server = sandbox.serve();
    let expected = [
        "ops/_map.md contract_malformed",
        "ops/_map.md contract_malformed",
        "ops/index.md index_incomplete",
        "ops/old.md imported_draft",
        "ops/old.md missing_required_field",
        "ops/old.md missing_required_field",
        "ops/old.md stale_claim",
        "ops/paths.md:7 machine_path",
        "past/_archive.md legacy_archive_descriptor",
    ];
    assert_eq!(lint(&mut server, json!({})), expected);

    let gate = server.call("gate_check", json!({"changed_ids": ["ops/paths"]}));
    assert_eq!(gate["counts_by_severity"], json!({"info": 2, "warning": 5, "error": 2}));
    let counts = [&gate["pass"], &gate["lint_count"], &gate["findings_omitted"]];
    assert_eq!(json!(counts), json!([false, 9, 2]));
    let narrowed = json!({"changed_ids": ["ops/paths"], "scope": "ops/paths"});
    assert_eq!(server.call("gate_check", narrowed)["pass"], true);
    server.refused("lint", json!({"severity_min": "fatal"}), "invalid_argument");
}

#[test]
fn folders_are_checked_for_the_scope_and_around_it() {
    let sandbox = standard(&[
        ("m/big/index.md", &page(&format!("[a](a.csv) [[n/far]] {}", "x".repeat(30_000)))),
        ("m/big/a.csv", ""),
        ("m/big/b.csv", ""),
        ("m/bigger/lost.md", &page("[[m/bigger/lost]]")),
        ("m/twin.md", &page("")),
        ("m/twin/index.md", &page("")),
        ("n/far.md", &page("[[nowhere]]")),
    ]);
    (0..50).for_each(|it| sandbox.write(&format!("data/m/big/{it}.md"), page("[[m/big/1]]")));
    let mut server = sandbox.serve();
    let mut found = lint(&mut server, json!({}));
    assert_eq!(found.extract_if(.., |it| it.ends_with(" orphan")).count(), 49);
    let around = ["m map_oversize", "m/big expanded_as_category", "m/big/b.csv orphan_asset"];
    let others = [
        "m/bigger/index.md expanded_missing_index",
        "m/twin.md expanded_ambiguous",
        "n/far.md:4 broken_link",
    ];
    assert_eq!(found.remove(1), "m/big concept_oversize");
    assert_eq!(found, [around, others].concat());
    assert_eq!(lint(&mut server, json!({"scope": "m/big/1"})), around);
    let near = lint(&mut server, json!({"scope": "/m/big/", "scope_neighbors": true}));
    assert!(near.iter().any(|it| it == others[2]) && !near.iter().any(|it| it == others[0]));
    for tool in ["lint", "validate"] {
        server.refused(tool, json!({"scope": "m/bi"}), "not_found");
    }
}

#[test]
fn a_long_report_continues_with_offset() {
    let links: String = (100..350).map(|number| format!("[[ghost-{number}]]\n")).collect();
    let sandbox = standard(&[("m/a.md", &page(&links))]);
    (0..210).for_each(|number| sandbox.write(&format!("data/n/{number}.md"), "untyped"));
    let mut server = sandbox.serve();
    let first = server.call("lint", json!({"severity_min": "warning"}));
    let counts =
        [&first["count"], &first["findings_omitted"], &first["total"], &first["next_offset"]];
    assert_eq!(json!(counts), json!([251, 51, 250, 200]));
    let rest = server.call("gate_check", json!({"changed_ids": ["m/a"], "offset": 200}));
    assert_eq!(rest["lint_findings"][0]["message"], "link target not found: ghost-300");
    assert_eq!(rest["validation_errors"].as_array().unwrap().len(), 10);
    assert!(rest["pass"] == false && rest["truncated"].is_null());
    assert_eq!(
        validate(&mut server, "")[200],
        "[truncated at 200 of 210; continue with offset: 200]"
    );
}

#[test]
fn validation_names_the_file_the_cause_and_the_line() {
    let sandbox = standard(&[
        ("m/_map.md", "---\ntype: Map\nontology_mode: strict\nconcept_types: [Note]\n---\n"),
        ("m/AGENTS.md", "no frontmatter"),
        ("m/a/b/deep.md", &page("")),
        ("m/a/index.md", "---\ntype: 7\n---\n"),
        ("m/colon.md", "---\ntype: Note\ntitle: Plan: two\n---\n"),
        ("m/date.md", "---\ntype: Note\n\ncreated: {{date}}\n---\n"),
        ("m/index.md", "\u{feff} \r\n"),
        ("m/log.md", "\n"),
        ("m/other.md", "---\ntype: Other\n---\n"),
        ("n/_map.md", &page("")),
        ("n/fine.md", "\u{feff}---\r\ntype: Note\r\n---"),
    ]);
    sandbox.write("data/m/latin.md", b"---\ntype: Note\n---\ncaf\xe9 [[ghost]]");
    sandbox.write("services/a/b/c/d.md", "");
    let mut server = sandbox.serve();
    let expected = [
        "m/a/b/deep.md: its depth is over 3",
        "m/a/index.md: the frontmatter needs `type`",
        "m/colon.md: the frontmatter does not parse: line 3",
        "m/date.md: the frontmatter does not parse: line 4",
        "m/index.md: the file is empty",
        "m/latin.md: the file is not UTF-8, from line 4",
        "m/log.md: the file is empty",
        "m/other.md: type \"Other\" is not in the map's strict palette: Note",
        "n/_map.md: `type` must be Map",
        "services/a/b/c/d.md: the frontmatter is missing",
    ];
    let errors = validate(&mut server, "");
    assert_eq!(errors.len(), expected.len(), "{errors:#?}");
    errors.iter().zip(expected).for_each(|(it, start)| assert!(it.starts_with(start), "{it}"));
    assert!(validate(&mut server, "n/fine")[0].starts_with("Validation OK"));
    let retyped = json!({"id": "m/other", "frontmatter": {"type": "Note"}, "mode": "overwrite"});
    server.call("concept_write", retyped);
    assert_eq!(validate(&mut server, "").len(), expected.len() - 1);
}

#[test]
fn an_open_contradiction_fails_the_gate() {
    let sandbox = standard(&[("m/doubt.md", "---\ntype: Contradiction\ninvolves: m/a\n---\n")]);
    let mut server = sandbox.serve();
    let gate = server.call("gate_check", json!({"changed_ids": ["m/a"]}));
    assert!(gate["pass"] == false && gate["gate_blockers"][0]["path"] == "m/doubt.md");
    assert_eq!(server.call("gate_check", json!({"changed_ids": ["m/b"]}))["pass"], true);
}

#[test]
fn an_adopted_folder_is_not_held_to_the_standard_layout() {
    let links = "[a](/api/v2/) [b](~/includes/x.md) [[{{date}}]] ![[table.csv]] [c](src/) [[Deep]]\n\
        [gone](/guides/gone.md)";
    let sandbox = Sandbox::with_files(&[
        ("README.md", links),
        ("files/table.csv", ""),
        ("guides/_archive.md", "Old notes"),
        ("guides/a/b/c/Deep.md", ""),
        ("guides/log.md", ""),
        ("guides/lone/page.md", "---\ntitle: No type\n---\n"),
        ("guides/lone/next.md", "[as Hugo serves it](../page/)"),
        ("src/main.rs", ""),
    ]);
    let mut server = sandbox.serve();
    assert_eq!(lint(&mut server, json!({})), ["README.md:2 broken_link"]);
    assert_eq!(server.call("gate_check", json!({"changed_ids": ["README"]}))["pass"], true);

    let bundle = [("a.md", &*page("")), ("b.md", &page("")), ("c.md", ""), ("x/y/index.md", "# Y")];
    let bundle = Sandbox::with_files(&bundle);
    assert_eq!(validate(&mut bundle.serve(), ""), ["c.md: the frontmatter is missing"]);
}
