//! An agent keeps a wiki through a real MCP client.

use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use serde_json::{Value, json};

use crate::support::{Sandbox, ids};

#[tokio::test]
async fn an_rmcp_client_creates_writes_patches_finds_and_reads() {
    let sandbox = Sandbox::new();
    let mut command = tokio::process::Command::from(sandbox.command(&["serve", "--init"]));
    let mut child = command
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let client =
        ().serve((child.stdout.take().unwrap(), child.stdin.take().unwrap())).await.unwrap();
    let call = async |tool: &'static str, arguments: Value| -> Value {
        let params =
            CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
        let result = client.call_tool(params).await.unwrap();
        assert_ne!(result.is_error, Some(true), "{result:?}");
        serde_json::from_str(&result.content[0].as_text().unwrap().text).unwrap()
    };

    assert!(client.list_all_tools().await.unwrap().iter().any(|tool| tool.name == "concept_batch"));
    call("map_create", json!({"name": "ops", "title": "Operations"})).await;
    let frontmatter = json!({"type": "Runbook", "title": "DNS", "owner": {"team": "net"}});
    let written = call(
        "concept_write",
        json!({"id": "ops/dns", "frontmatter": frontmatter, "body": "Restart bind."}),
    )
    .await;
    let patch = json!({"id": "ops/dns", "if_match": written["content_hash"], "old_string": "bind", "new_string": "unbound", "reason": "we switched"});
    let patched = call("concept_patch", patch).await;
    assert_eq!(ids(&call("search", json!({"query": "unbound"})).await), ["ops/dns"]);
    let yaml = "type: Runbook\ntitle: DNS\nowner:\n  team: net";
    let expected = json!({"id": "ops/dns", "content_hash": patched["content_hash"], "frontmatter_raw": yaml, "body": "Restart unbound.\n"});
    assert_eq!(call("concept_read", json!({"id": "ops/dns"})).await, expected);
    assert_eq!(sandbox.read("data/ops/dns.md"), format!("---\n{yaml}\n---\nRestart unbound.\n"));
    client.cancel().await.unwrap();
    assert!(child.wait().await.unwrap().success());

    let subjects =
        "concept_patch: ops/dns\nconcept_write: ops/dns\nmap_create: ops\ninit: knowledge base\n";
    assert_eq!(sandbox.git(&["log", "--format=%s"]), subjects);
    let trailers = sandbox.git(&["log", "-1", "--format=%(trailers)"]);
    assert!(trailers.contains(&format!("Cartographer-Seq: {}\n", patched["seq"])), "{trailers}");
    assert!(trailers.contains("Reason: we switched\n"), "{trailers}");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    assert!(sandbox.ok(&["audit", "verify"]).ends_with("audit: chain verified\n"));
}
