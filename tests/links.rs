//! Where links lead, as `graph_neighbors` shows it.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, note};

/// The ids one link away from `id`.
pub fn neighbors(server: &mut Client, id: &str, direction: &str) -> Vec<String> {
    let result = server.call("graph_neighbors", json!({"id": id, "direction": direction}));
    let neighbors = result["neighbors"].as_array().unwrap().iter();
    neighbors.map(|it| it["id"].as_str().unwrap().to_owned()).collect()
}

/// Asserts, for each link written in the page `from`, the page that it leads to, or none.
fn check(server: &mut Client, from: &str, cases: &[(&str, &str)]) {
    for (link, expected) in cases {
        let mut write = note(from, link);
        write["mode"] = "overwrite".into();
        server.call("concept_write", write);
        assert_eq!(neighbors(server, from, "out").join(","), *expected, "{link}");
        if !expected.is_empty() {
            assert!(neighbors(server, expected, "in").contains(&from.to_owned()), "{link}");
        }
    }
}

#[test]
fn every_form_of_link_is_an_edge() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    for id in
        ["ops/dns", "ops/big/part", "ops/v1.2", "ops/Node.js", "ops/caf\u{e9} x", "services/db"]
    {
        server.call("concept_write", note(id, "text"));
    }
    let cases = [
        ("[[ops/dns]]", "ops/dns"),
        ("[[ops/dns.md#Part|name service]]", "ops/dns"),
        ("![[DNS]]", "ops/dns"),
        ("[a](dns.md \"t\")", "ops/dns"),
        ("[a][r]\n\n[r]: ./dns.md#f", "ops/dns"),
        ("[c](<dns>)", "ops/dns"),
        ("[e](/ops/dns.md)", "ops/dns"),
        ("[[big]]", "ops/big"),
        ("[[big/part]]", "ops/big/part"),
        ("[a](big/)", "ops/big"),
        ("[a](big.md)", "ops/big"),
        ("[a](../ops/big/index.md)", "ops/big"),
        ("[a](v1.2)", "ops/v1.2"),
        ("[[Node.js]]", "ops/Node.js"),
        ("[a](cafe%CC%81%20x.md)", "ops/caf\u{e9} x"),
        ("[a](../services/db.md)", "services/db"),
        ("[[ops/ghost]]", "ops/ghost"),
        ("[a](ghost/index.md)", "ops/ghost"),
        ("[a](part.md)", "ops/part"),
        ("[a](data.csv) ![i](missing.png) ![[missing.png]]", ""),
        ("[a](../../out.md) [b](https://example.com/dns.md) [c](#dns)", ""),
        ("`[[ops/ghost]]`\n\n```\n[[ -f x ]]\n[[servers]]\n```", ""),
    ];
    check(&mut server, "ops/from", &cases);
}

#[test]
fn a_vault_links_by_name_as_obsidian_does() {
    let sandbox = Sandbox::with_files(&[
        ("Top.md", ""),
        ("work/Top.md", ""),
        ("a/Plan.md", ""),
        ("work/2031/Plan.md", ""),
        ("b/Twin.md", ""),
        ("longer/Twin.md", ""),
        ("people/Ada Lovelace.md", "---\naliases: [The Countess, Top]\n---\n"),
        ("people/Zoe\u{308}.md", ""),
        ("files/scan.pdf", ""),
    ]);
    let cases = [
        ("[[top]]", "Top"),
        ("[[./Top]]", "work/Top"),
        ("[[Plan]]", "work/2031/Plan"),
        ("[[Twin]]", "b/Twin"),
        ("[[LONGER/twin]]", "longer/Twin"),
        ("[[onger/Twin]]", "onger/Twin"),
        ("[[the countess]]", "people/Ada Lovelace"),
        ("[[ZO\u{cb}]]", "people/Zo\u{eb}"),
        ("[a](Ada%20Lovelace.md)", "people/Ada Lovelace"),
        ("[a](/2031/plan/)", "work/2031/Plan"),
        ("[a](/Twin)", "Twin"),
        ("[a](../b/Twin.html)", "b/Twin"),
        ("[[scan.pdf]] [folder](../files/)", ""),
    ];
    check(&mut sandbox.serve(), "work/from", &cases);
}

#[test]
fn a_walk_gives_the_least_distance_and_continues_with_offset() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    for (id, body) in
        [("m/a", "[[m/b]] [[m/c]] [[m/a]]"), ("m/b", "[[m/c]] [[m/d]]"), ("m/z", "[[m/d]]")]
    {
        server.call("concept_write", note(id, body));
    }
    let mut walk = |direction: &str| -> Vec<Value> {
        let arguments = json!({"id": "m/a", "depth": 1_000_000, "direction": direction});
        let result = server.call("graph_neighbors", arguments);
        result["neighbors"].as_array().unwrap().iter().map(|it| it["distance"].clone()).collect()
    };
    assert_eq!(walk("out"), [1, 1, 2]);
    assert_eq!(walk("both"), [1, 1, 2, 3]);
    assert!(walk("in").is_empty());

    let links: String = (0..1003).map(|n| format!("[[m/p{n}]]\n")).collect();
    server.call("concept_write", note("m/hub", &links));
    let first = server.call("graph_neighbors", json!({"id": "m/hub"}));
    assert_eq!((&first["count"], &first["total"]), (&json!(1000), &json!(1003)));
    let rest =
        server.call("graph_neighbors", json!({"id": "m/hub", "offset": first["next_offset"]}));
    assert_eq!((&rest["count"], &rest["truncated"]), (&json!(3), &Value::Null));
}
