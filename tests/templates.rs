//! Pages made from templates.

use serde_json::json;

use crate::support::Sandbox;

const RUNBOOK: &str = "---\r\ntype: Runbook\r\ntitle: {{title}}\r\ntags: [ops, {{team}}]\r\n\
    owner:\r\n  name: \"team {{team}}\"\r\n---\r\n# {{title}}\r\n";

#[test]
fn values_are_put_in_once_and_stay_text() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    let strict =
        json!({"name": "ops", "title": "Ops", "ontology_mode": "strict", "concept_types": ["A"]});
    server.call("map_create", strict);
    sandbox.write("templates/runbook.md", RUNBOOK);
    let vars = json!({"title": "Plan: {{team}} $1", "team": "a, b"});
    let new = json!({"template": "runbook", "id": "ops/plan", "vars": vars});
    let made = server.call("concept_new", new.clone());
    assert_eq!(
        (&made["template"], &made["content_hash"]),
        (&new["template"], &server.hash("ops/plan"))
    );
    let filter = json!({"where": ["title=Plan: {{team}} $1", "tags=a, b", "type=Runbook"]});
    assert_eq!(server.call("concept_list", filter)["count"], 1);
    let page = sandbox.read("data/ops/plan.md");
    assert!(page.contains("team a, b") && page.ends_with("---\n# Plan: {{team}} $1\n"), "{page}");
    server.refused("concept_new", new, "already_exists");

    let named = json!({"template": "runbook", "id": "ops/", "vars": {"title": "A b", "team": ""}});
    assert_eq!(server.call("concept_new", named)["id"], "ops/a-b");
    let wrong = json!({"template": "runbook", "id": "ops/x", "vars": {"title": "", "teem": ""}});
    let refusal = server.refused("concept_new", wrong, "invalid_template");
    assert_eq!(refusal["message"], "missing variables: team; extra variables: teem");
    let unknown =
        server.refused("concept_new", json!({"template": "../x", "id": "ops/x"}), "not_found");
    assert_eq!(unknown["available"], json!(["runbook"]));
}

#[test]
fn a_faulty_template_is_not_listed_and_names_its_fault() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    sandbox.write("templates/runbook.md", RUNBOOK);
    let cases = [
        ("---\ntype: A\n---\n\n{{repo:x}}", "line 5: `{{`"),
        ("---\ntype: A\n---\n{{ a }}", "line 4: `{{`"),
        ("---\ntype: {{a}}\n---\n", "`type`"),
        ("no frontmatter", "`type`"),
        ("---\ntype: A\n{{a}}: b\n---\n", "key or comment"),
        ("---\ntype: A # {{a}}\n---\n", "key or comment"),
        ("---\ntype: A\ntitle: a: b\n---\n", "line 3"),
    ];
    for (number, (text, fault)) in cases.into_iter().enumerate() {
        sandbox.write(&format!("templates/bad-{number}.md"), text);
        let new = json!({"template": format!("bad-{number}"), "id": "ops/x"});
        let refusal = server.refused("concept_new", new, "invalid_template");
        assert!(refusal["message"].as_str().unwrap().contains(fault), "{refusal}");
    }
    let listed = json!([{"slug": "runbook", "type": "Runbook", "title": "{{title}}", "vars": ["team", "title"]}]);
    assert_eq!(server.call("template_list", json!({})), listed);
}
