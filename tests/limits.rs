//! Input that is too large or built to be slow. The server runs under caps on its memory and on
//! its processor time, and dies if it meets one, so no test here reads a clock.

use serde_json::{Value, json};

use crate::support::{Client, Sandbox, note};

fn serve_capped(sandbox: &Sandbox) -> Client {
    let mut command = sandbox.isolated("sh");
    let script = "ulimit -t 120; ulimit -d 4000000; exec \"$0\" serve --init --kb \"$1\"";
    command.args(["-c", script, env!("CARGO_BIN_EXE_cartographer")]).arg(&sandbox.kb);
    Client::start(command, "test")
}

fn alias_bomb() -> String {
    let level =
        |n: usize| format!("k{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
    format!("type: Note\nk0: &a0 [x]\n{}", (1..12).map(level).collect::<String>())
}

#[test]
fn past_each_limit_comes_a_refusal() {
    let sandbox = Sandbox::new();
    let mut server = serve_capped(&sandbox);
    let hash =
        server.call("concept_write", note("m/a", &"a".repeat(100_000)))["content_hash"].take();
    let raw = |yaml: String| json!({"id": "m/b", "body": "", "frontmatter_raw": yaml});
    let nested = (0..100).fold(json!(1), |inner, _| json!({"k": inner}));
    let edit = |new: &str| json!({"old_string": "a", "new_string": new, "replace_all": true});
    let patch = |edits: Vec<Value>| json!({"id": "m/a", "if_match": hash, "edits": edits});
    let cases = [
        ("concept_write", note("m/b", &"x".repeat((8 << 20) + 1))),
        ("concept_write", note(&"x".repeat(100_000), "")),
        ("concept_write", raw(format!("type: Note\nk: {}", "x".repeat(256 << 10)))),
        ("concept_write", raw(format!("type: Note\nk: {}", "[".repeat(100_000)))),
        ("concept_write", raw(alias_bomb())),
        (
            "concept_write",
            json!({"id": "m/b", "body": "", "frontmatter": {"type": "Note", "k": nested}}),
        ),
        (
            "concept_write",
            json!({"id": "m/b", "body": "", "frontmatter": {"type": "Note"}, "reason": "x".repeat(4097)}),
        ),
        ("concept_read", json!({"id": "x".repeat(1_000_000)})),
        ("concept_patch", patch(vec![edit(&"a".repeat(100_000))])),
        ("concept_patch", patch(vec![edit("a"); 1001])),
        ("concept_batch", json!({"operations": vec![json!({"op": "delete", "id": "m/a"}); 51]})),
        ("search", json!({"query": "a ".repeat(3000)})),
    ];
    for (tool, arguments) in cases {
        let failure = server.try_call(tool, arguments).unwrap_err();
        assert!(
            ["too_large", "invalid_frontmatter"].contains(&failure["code"].as_str().unwrap()),
            "{failure}"
        );
        assert!(
            failure["operationPerformed"] == false && failure.to_string().len() < 2000,
            "{failure}"
        );
    }
    assert_eq!(server.hash("m/a"), hash);
}

#[test]
fn no_file_stops_a_kb_from_opening() {
    let markdown = [
        "[", "[[", "![[a](", "*a **b ", "> ", "- ", "`a ``b ", "<!--", "[a]: b\n", "|a", "# a\n",
        "$a ", "\\", "\0",
    ];
    let sandbox = Sandbox::with_files(&[
        ("good.md", "quokka"),
        ("bomb.md", &format!("---\n{}---\n", alias_bomb())),
    ]);
    markdown.iter().enumerate().for_each(|(number, unit)| {
        sandbox.write(&format!("p{number}.md"), unit.repeat(100_000 / unit.len()))
    });
    sandbox.write("deep.md", format!("---\nk: {}\n---\n", "{a: ".repeat(50_000)));
    sandbox.write("binary.md", (0..100_000).map(|it| (it * 7) as u8).collect::<Vec<_>>());
    sandbox.write(&format!("{}end.md", "d/".repeat(300)), "");
    std::os::unix::fs::symlink(".", sandbox.kb.join("loop")).unwrap();
    crate::support::Ran::of(sandbox.isolated("mkfifo").arg(sandbox.kb.join("pipe.md"))).success();
    let mut server = serve_capped(&sandbox);
    assert_eq!(server.call("concept_list", json!({}))["count"], markdown.len() + 5);
    assert_eq!(server.call("search", json!({"query": "quokka"}))["total"], 1);
    server.call("lint", json!({}));
    server.refused("concept_read", json!({"id": "pipe"}), "not_found");
    server.close();
}

/// Values that fit a schema, or nearly do.
fn any_value(schema: &Value, random: &mut fastrand::Rng) -> Value {
    const TEXTS: [&str; 22] = [
        "m/a",
        "m/b",
        "m/x",
        "m/x/y",
        "m",
        "m/",
        "index",
        "log",
        "",
        " ",
        "/",
        "..",
        "é\u{301}",
        "a\nb",
        "\0",
        "# A",
        "A",
        "1",
        "3d",
        "x.png",
        "type=Note",
        "---\n",
    ];
    let kinds = ["string", "integer", "boolean", "array", "object"];
    let kind = schema["type"]
        .as_str()
        .filter(|_| random.u8(..40) > 0)
        .unwrap_or_else(|| kinds[random.usize(..3)]);
    match (kind, schema["enum"].as_array(), schema["properties"].as_object()) {
        (_, Some(constants), _) => constants[random.usize(..constants.len())].clone(),
        ("string", ..) => {
            json!(TEXTS[random.usize(..TEXTS.len()).min(random.usize(..TEXTS.len()))])
        }
        ("integer", ..) => [json!(1), json!(7), json!(-1), json!(u64::MAX), json!(1e300)]
            [random.usize(..5)]
        .clone(),
        ("boolean", ..) => json!(random.bool()),
        ("array", ..) => {
            (0..random.usize(..3)).map(|_| any_value(&schema["items"], random)).collect()
        }
        (_, _, Some(properties)) => {
            let is_required = |name: &str| {
                schema["required"].as_array().is_some_and(|it| it.contains(&json!(name)))
            };
            let chosen: Vec<_> = properties
                .iter()
                .filter(|(name, _)| is_required(name) || random.u8(..3) == 0)
                .collect();
            chosen.into_iter().map(|(name, it)| (name.clone(), any_value(it, random))).collect()
        }
        _ => {
            json!({"type": "Note", TEXTS[random.usize(..TEXTS.len())]: any_value(&Value::Null, random)})
        }
    }
}

#[test]
fn random_arguments_never_crash_a_tool_or_harm_the_log() {
    let sandbox = Sandbox::new();
    let mut server =
        Client::start(sandbox.command(&["serve", "--init", "--tools-profile", "full"]), "test");
    let tools = server.request("tools/list", json!({}))["result"]["tools"].take();
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..60 {
        ["m/a", "m/x/y"].iter().for_each(|id| {
            _ = server.try_call("concept_write", note(id, "# A\n[[m/x]] [b](b.md) m/a"))
        });
        for tool in tools.as_array().unwrap() {
            let mut arguments = any_value(
                &json!({"type": "object", "properties": tool["inputSchema"]["properties"], "required": tool["inputSchema"]["required"]}),
                &mut random,
            );
            if !arguments.is_object() {
                continue;
            }
            if let Some(if_match) = arguments
                .get("if_match")
                .and(arguments.get("id"))
                .and_then(|id| server.try_call("concept_read", json!({"id": id})).ok())
            {
                arguments["if_match"] = if_match["content_hash"].clone();
            }
            if let Err(failure) = server.try_call(tool["name"].as_str().unwrap(), arguments.clone())
            {
                let is_refusal = !["internal", "unavailable", "log_damaged"]
                    .contains(&failure["code"].as_str().unwrap());
                assert!(
                    is_refusal && failure["operationPerformed"] == false,
                    "{} {arguments}: {failure}",
                    tool["name"]
                );
            }
        }
    }
    server.close();
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
    sandbox.ok(&["audit", "verify", "--strict"]);
}
