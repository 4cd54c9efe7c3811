//! `concept_move`, `concept_expand`, and moves in a batch.

use serde_json::{Value, json};

use crate::links::neighbors;
use crate::support::{Sandbox, note};

const NOTE: &str = "---\ntype: Note\n---\n";

/// A KB of the standard layout that holds these files under `data/`.
fn kb(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_files(&[("data/index.md", "---\ntype: Index\n---\n")]);
    files.iter().for_each(|(path, text)| sandbox.write(&format!("data/{path}"), text));
    sandbox
}

fn pair(source: &str, target: &str) -> Value {
    json!({"source_id": source, "target_id": target})
}

/// The left and the right texts, each joined by blank CRLF lines.
fn sides(lines: &[(&str, &str)]) -> (String, String) {
    let (before, after): (Vec<_>, Vec<_>) = lines.iter().copied().unzip();
    (before.join("\r\n\r\n"), after.join("\r\n\r\n"))
}

#[test]
fn each_link_is_rewritten_in_its_own_style() {
    let (before, after) = sides(&[
        ("\u{feff}[[ops/dns|name service]]", "\u{feff}[[net/my names|name service]]"),
        ("![[dns]] [[ops/dns.md#A b]]", "![[my names]] [[net/my names.md#A b]]"),
        (
            "[a](dns.md \"t\") [b](dns#f)",
            "[a](../net/my%20names.md \"t\") [b](../net/my%20names.md#f)",
        ),
        ("[r]: dns.md", "[r]: ../net/my%20names.md"),
        ("[c](<dns.md>) [e](/ops/dns.md)", "[c](<../net/my names.md>) [e](/net/my%20names.md)"),
        ("| a |\r\n|-|\r\n| [[ops/dns\\|x]] |", "| a |\r\n|-|\r\n| [[net/my names\\|x]] |"),
        ("`[[ops/dns]]` [[ops/dns2]]", "`[[ops/dns]]` [[ops/dns2]]"),
        ("```\r\n[[ops/dns]]\r\n```", "```\r\n[[ops/dns]]\r\n```"),
    ]);
    let sandbox = kb(&[("ops/dns.md", NOTE), ("ops/bare.md", &before)]);
    let moved = sandbox.serve().call("concept_move", pair("ops/dns", "net/my names"));
    assert_eq!(moved["rewritten"], json!([{"id": "ops/bare", "replacements": 9}]));
    assert_eq!(sandbox.read("data/ops/bare.md"), after);
    assert_eq!(sandbox.read("data/net/my names.md"), NOTE);
    assert!(!sandbox.exists("data/ops/dns.md"));
}

#[test]
fn frontmatter_references_follow_and_nothing_else_changes() {
    let page = "---\nowner:\n  name: A\n  type: team\nsee: \"[[ID|x]]\"  # why\nup: [[ID]]\n\
        superseded_by: 'ID' # new\ninvolves:\n  - \"m/other\"  # first\n  - ID # second\nnote: ops/dns\n\
        tags: [a,\n  b]\n---\nbody";
    let flow = "---\ninvolves: [ ID,\"m/other\" ]\n---\n";
    let with = |text: &str, id| text.replace("ID", id);
    let sandbox = kb(&[
        ("ops/dns.md", NOTE),
        ("m/a.md", &with(page, "ops/dns")),
        ("m/b.md", &with(flow, "ops/dns")),
    ]);
    let mut server = sandbox.serve();
    server.call("concept_move", pair("ops/dns", "net/names"));
    assert_eq!(sandbox.read("data/m/a.md"), with(page, "net/names"));
    assert_eq!(sandbox.read("data/m/b.md"), with(flow, "net/names"));
    let failure = server.refused("concept_move", pair("net/names", "net/a, b"), "invalid_id");
    assert!(failure["message"].as_str().unwrap().contains("m/a.md: line 6"), "{failure}");
}

#[test]
fn own_links_and_indexes_follow_to_another_depth() {
    let (before, after) = sides(&[
        ("[a](peer.md) [s](dns.md#x) [t](#x)", "[a](../../ops/peer.md) [s](deep.md#x) [t](#x)"),
        (
            "[m](todo.md) [c](table.csv) [f](./)",
            "[m](../../ops/todo.md) [c](../../ops/table.csv) [f](../../ops/index.md)",
        ),
        ("[o](../../skills/s/SKILL.md) [[peer]]", "[o](../../../skills/s/SKILL.md) [[peer]]"),
    ]);
    let sandbox = kb(&[
        ("ops/dns.md", &before),
        ("ops/peer.md", NOTE),
        ("ops/index.md", "[d](dns.md)"),
        ("index.md", "---\ntype: Index\n---\n[d](ops/dns.md)"),
    ]);
    sandbox.serve().call("concept_move", pair("ops/dns", "net/big/deep"));
    assert_eq!(sandbox.read("data/net/big/deep.md"), after);
    assert_eq!(sandbox.read("data/ops/index.md"), "[d](../net/big/deep.md)");
    assert!(sandbox.read("data/index.md").ends_with("[d](net/big/deep.md)"));
    assert!(sandbox.read("data/net/big/index.md").contains("title: Big"));
}

#[test]
fn an_expanded_concept_moves_as_a_folder() {
    let own = "[p](part.md) ![i](img/a.png) [t](todo.md) [n](../near.md)";
    let sandbox = kb(&[
        ("m/big/index.md", own),
        ("m/big/part.md", "[up](index.md)"),
        ("m/big/img/a.png", "png"),
        ("m/big/.DS_Store", ""),
        ("m/near.md", "[a](big.md) [[m/big/part]] ![i](big/img/a.png) [d](big/img/) [[m/big]]"),
    ]);
    let mut server = sandbox.serve();
    server.refused("concept_move", pair("m/big", "n/a/b"), "invalid_id");
    let overlapping = json!({"moves": [pair("m/big", "n/huge"), pair("m/big/part", "m/part")]});
    server.refused("concept_move", overlapping, "invalid_argument");
    server.call("concept_move", pair("m/big", "n/huge"));
    assert_eq!(sandbox.read("data/n/huge/index.md"), own.replace("../near", "../../m/near"));
    assert_eq!(sandbox.read("data/n/huge/part.md"), "[up](index.md)");
    assert_eq!(sandbox.read("data/n/huge/img/a.png"), "png");
    assert_eq!(
        sandbox.read("data/m/near.md"),
        "[a](../n/huge/index.md) [[n/huge/part]] ![i](../n/huge/img/a.png) [d](../n/huge/img/) [[n/huge]]"
    );
}

#[test]
fn a_move_never_redirects_a_link_by_name() {
    let sandbox = Sandbox::with_files(&[
        ("archive/Plan.md", ""),
        ("a/Twin.md", ""),
        ("work/Twin.md", ""),
        ("people/Ada.md", "---\naliases: [Countess]\n---\n"),
        ("work/from.md", "[[Plan]] [[Countess]] [[Ada]] [[Twin]] [p](../people/Ada.md)"),
        ("draft.md", ""),
    ]);
    let mut server = sandbox.serve();
    let moves =
        [pair("draft", "Plan"), pair("people/Ada", "history/Ada"), pair("work/from", "a/from")];
    server.call("concept_move", json!({"moves": moves}));
    let expected = "[[archive/Plan]] [[Countess]] [[Ada]] [[work/Twin]] [p](../history/Ada.md)";
    assert_eq!(sandbox.read("a/from.md"), expected);
}

#[test]
fn an_adopted_site_keeps_its_own_spellings() {
    let links = "[a](/dns/) [b](/en/dns) [c](dns.html#x) [d](./dns.md)";
    let sandbox = Sandbox::with_files(&[("en/dns.md", ""), ("en/from.md", links)]);
    sandbox.serve().call("concept_move", pair("en/dns", "en/names"));
    assert_eq!(sandbox.read("en/from.md"), links.replace("dns", "names"));
}

#[test]
fn a_name_may_change_by_case_alone() {
    let sandbox =
        kb(&[("m/dns.md", NOTE), ("m/big/index.md", NOTE), ("m/a.md", "[[m/dns]] [b](big/)")]);
    let moves = [pair("m/dns", "m/DNS"), pair("m/big", "m/Big")];
    sandbox.serve().call("concept_move", json!({"moves": moves}));
    assert_eq!(sandbox.read("data/m/a.md"), "[[m/DNS]] [b](Big/index.md)");
    assert!(sandbox.exists("data/m/DNS.md") && sandbox.exists("data/m/Big/index.md"));
}

#[test]
fn a_bad_move_changes_nothing() {
    let strict = "---\ntype: Map\nontology_mode: strict\nconcept_types: [Runbook]\n---\n";
    let sandbox = kb(&[("Ops/a.md", NOTE), ("Ops/b.md", NOTE), ("strict/_map.md", strict)]);
    let mut server = sandbox.serve();
    server.hash("Ops/a");
    let before = sandbox.visible_files();
    for target in
        ["ops/x", "Ops/B", "Ops/aux", "Ops/a:b", "Ops\\x", "Ops/x.md", "../x", "Ops/log", "a/b/c/d"]
    {
        server.refused("concept_move", pair("Ops/a", target), "invalid_id");
    }
    for (second, code) in [
        (pair("Ops/b", "Ops/a"), "already_exists"),
        (pair("Ops/b", "Ops/c"), "invalid_argument"),
        (pair("Ops/a", "Ops/d"), "invalid_argument"),
        (pair("Ops/b", "Ops/C"), "invalid_id"),
        (pair("Ops/ghost", "Ops/d"), "not_found"),
        (pair("Ops/b", "strict/b"), "contract_violation"),
    ] {
        server.refused("concept_move", json!({"moves": [pair("Ops/a", "Ops/c"), second]}), code);
    }
    let mixed = json!({"source_id": "Ops/a", "moves": [pair("Ops/b", "Ops/c")]});
    server.refused("concept_move", mixed, "invalid_argument");
    assert_eq!(sandbox.visible_files(), before);
}

#[test]
fn links_stay_on_request_and_in_pages_that_are_not_utf8() {
    let sandbox = kb(&[("m/a.md", NOTE), ("m/b.md", "[[m/a]]")]);
    let latin1 = b"caf\xe9 [[m/c]] [b](b.md)";
    sandbox.write("data/m/old.md", latin1);
    let mut server = sandbox.serve();
    let arguments = json!({"source_id": "m/a", "target_id": "m/c", "rewrite_links": false});
    assert!(server.call("concept_move", arguments)["warning"].is_string());
    server.call(
        "concept_move",
        json!({"moves": [pair("m/c", "m/d"), pair("m/old", "services/old")]}),
    );
    assert_eq!(sandbox.read("data/m/b.md"), "[[m/a]]");
    assert_eq!(std::fs::read(sandbox.kb.join("services/old.md")).unwrap(), latin1);
}

#[test]
fn expanding_keeps_the_id_and_rebases_own_links() {
    let sandbox =
        kb(&[("m/a.md", "[b](b.md) [s](a.md#x)"), ("m/b.md", "[a](a.md) [[a]]"), ("top.md", "")]);
    let mut server = sandbox.serve();
    assert_eq!(server.call("concept_expand", json!({"id": "m/a"}))["status"], "expanded");
    assert_eq!(sandbox.read("data/m/a/index.md"), "[b](../b.md) [s](index.md#x)");
    assert_eq!(sandbox.read("data/m/b.md"), "[a](a.md) [[a]]");
    assert_eq!(neighbors(&mut server, "m/a", "in"), ["m/b"]);
    server.call("concept_write", note("m/a/part", ""));
    for (id, code) in [
        ("m/a", "already_expanded"),
        ("m/x", "not_found"),
        ("m/a/part", "invalid_id"),
        ("top", "invalid_id"),
    ] {
        server.refused("concept_expand", json!({"id": id}), code);
    }
}

#[test]
fn a_batch_moves_between_its_other_operations() {
    let sandbox =
        kb(&[("m/a.md", NOTE), ("m/b.md", "---\ntype: Note\n---\nold [[m/a]]"), ("m/c.md", NOTE)]);
    let mut server = sandbox.serve();
    let stale =
        json!({"op": "move", "id": "m/a", "target_id": "m/z", "if_match": server.hash("m/b")});
    server.refused("concept_batch", json!({"operations": [stale]}), "stale_write");
    let operations = json!([
        {"op": "write", "id": "m/new", "frontmatter": {"type": "Note"}, "body": "[[m/a]]"},
        {"op": "move", "id": "m/a", "target_id": "m/z"},
        {"op": "move", "source_id": "m/c", "target_id": "m/y"},
        {"op": "patch", "id": "m/b", "if_match": server.hash("m/b"), "old_string": "old", "new_string": "new"},
    ]);
    let results = server.call("concept_batch", json!({"operations": operations}))["results"].take();
    for (result, id) in results.as_array().unwrap().iter().zip(["m/new", "m/z", "m/y", "m/b"]) {
        assert_eq!((&result["id"], &result["content_hash"]), (&json!(id), &server.hash(id)));
    }
    assert!(sandbox.read("data/m/b.md").ends_with("new [[m/z]]"));
    assert_eq!(neighbors(&mut server, "m/z", "in"), ["m/b", "m/new"]);
}

#[test]
fn html_links_and_the_logs_of_an_adopted_folder_follow_a_move() {
    let html = "<p><img src=\"pic.png\"><!-- <a href=\"b.md\"> --></p>\n\n<a href='b.md#x'>b</a> `<a href=\"b.md\">`\n";
    let sandbox = Sandbox::with_files(&[
        ("a.md", html),
        ("b.md", "# X"),
        ("pic.png", ""),
        ("work/log.md", "[b](../b.md)"),
    ]);
    let mut server = sandbox.serve();
    let moves =
        json!([{"source_id": "a", "target_id": "deep/a"}, {"source_id": "b", "target_id": "it's"}]);
    server.call("concept_move", json!({"moves": moves}));
    assert_eq!(
        sandbox.read("deep/a.md"),
        html.replace("pic", "../pic").replace("'b.md", "'../it%27s.md")
    );
    assert_eq!(sandbox.read("work/log.md"), "[b](../it's.md)");
}
