//! What `tools/list` promises, and the files generated from it.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Client, Ran, Sandbox, files_in};

fn list(sandbox: &Sandbox, profile: &str) -> Value {
    let mut server =
        Client::start(sandbox.command(&["serve", "--init", "--tools-profile", profile]), "test");
    server.request("tools/list", json!({}))["result"].take()
}

fn assert_flat(schema: &Value) {
    let known =
        ["type", "description", "enum", "items", "properties", "additionalProperties", "required"];
    assert!(schema["type"].is_string(), "{schema}");
    assert!(schema.as_object().unwrap().keys().all(|key| known.contains(&&**key)), "{schema}");
    let properties = schema["properties"].as_object().into_iter().flat_map(|it| it.values());
    properties
        .chain(schema.get("items"))
        .chain(schema.get("additionalProperties"))
        .for_each(assert_flat);
}

#[test]
fn the_list_is_small_and_its_schemas_are_flat() {
    let sandbox = Sandbox::new();
    let default = list(&sandbox, "agent");
    assert!(default.to_string().len() <= 22_000, "{} bytes", default.to_string().len());
    assert!(default["tools"].as_array().unwrap().len() <= 40);
    for tool in list(&sandbox, "full")["tools"].as_array().unwrap() {
        let schema = &tool["inputSchema"];
        assert_flat(schema);
        assert!(schema.to_string().len() < 4000);
        let takes = |name: &str| schema["properties"].get(name).is_some();
        assert!(!takes("dry_run") || (takes("reason") && takes("request_id")), "{tool}");
        assert!(!takes("dry_run") || tool["annotations"]["readOnlyHint"] != true, "{tool}");
    }
    let tool = |name: &str| {
        default["tools"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
    };
    assert_eq!(tool("concept_read")["annotations"]["readOnlyHint"], true);
    assert!(tool("concept_batch")["description"].as_str().unwrap().contains("524288"));
}

#[test]
fn the_reference_and_the_schema_files_are_current() {
    let sandbox = Sandbox::new();
    let out = sandbox.outside("generated");
    Ran::of(sandbox.isolated(env!("CARGO_BIN_EXE_cartographer")).arg("generate").arg(&out))
        .success();
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    let is_current = files_in(&out.join("schemas/json"))
        == files_in(&repository.join("schemas/json"))
        && std::fs::read(out.join("docs/tools.md")).ok()
            == std::fs::read(repository.join("docs/tools.md")).ok();
    assert!(
        is_current,
        "run `cargo run -- generate`, and delete the schemas of tools that are gone"
    );
}
