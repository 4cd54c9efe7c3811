//! The calls and commands that are timed. Each run has fresh arguments, so no repeat is cached.

use std::time::Instant;

use serde_json::{Value, json};

use crate::measure::{Table, peak_kilobytes, timed, timed_request};
use crate::support::{Client, Sandbox};
use crate::wiki::Generator;

const MANY: usize = 500;
const SOME: usize = 100;
const FEW: usize = 20;
const BURST: usize = 2000;

pub fn run(sandbox: &Sandbox, wiki: &mut Generator, table: &Table) {
    starts(sandbox, wiki, table);
    let mut server = sandbox.serve();
    server.call("search", json!({"query": "related"}));
    table.row(
        "Floor: `ping`",
        (0..MANY).map(|_| timed_request(&mut server, "ping", json!({}))).collect(),
        None,
    );
    reads(&mut server, wiki, table);
    writes(&mut server, wiki, table);
    let read = json!({"id": wiki.any_id()}).to_string();
    table.commands(
        sandbox,
        "`cartographer call`, beside a server",
        SOME,
        &["call", "concept_read", &read],
    );
    server.close();
    table.commands(sandbox, "`cartographer call`, alone", FEW, &["call", "concept_read", &read]);
    burst(sandbox, wiki, table);
    table.commands(sandbox, "`cartographer log -n 20`", FEW, &["log", "-n", "20"]);
    table.commands(sandbox, "`cartographer audit verify`", 3, &["audit", "verify"]);
    table.commands(sandbox, "`cartographer replay`", 1, &["replay"]);
}

fn starts(sandbox: &Sandbox, wiki: &mut Generator, table: &Table) {
    for (work, runs) in [("First start, to a search result", 1), ("Restart, to a search result", 9)]
    {
        let mut peak = None;
        let start = |_| {
            let (query, started) = (wiki.query_word(), Instant::now());
            let mut server = sandbox.serve();
            server.call("search", json!({"query": query}));
            let elapsed = started.elapsed();
            peak = peak_kilobytes(&server);
            server.close();
            elapsed
        };
        let times = (0..runs).map(start).collect();
        table.row(work, times, peak);
    }
}

fn reads(server: &mut Client, wiki: &mut Generator, table: &Table) {
    let mut time = |tool, detail, runs, arguments: &mut dyn FnMut(&mut Generator) -> Value| {
        table.calls(server, tool, detail, runs, |_, _| arguments(wiki));
    };
    time("concept_read", "", 4 * MANY, &mut |wiki| json!({"id": wiki.any_id()}));
    time("search", ", a word", MANY, &mut |wiki| json!({"query": wiki.query_word()}));
    time(
        "search",
        ", a substring",
        MANY,
        &mut |wiki| json!({"query": wiki.query_word().chars().skip(1).take(4).collect::<String>()}),
    );
    time(
        "search",
        ", two words",
        MANY,
        &mut |wiki| json!({"query": format!("{} {}", wiki.query_word(), wiki.query_word())}),
    );
    time(
        "concept_list",
        " with `where`",
        MANY,
        &mut |wiki| json!({"where": [format!("tags={}", wiki.any_tag())]}),
    );
    for tool in ["atlas_overview", "map_list", "kb_status"] {
        time(tool, "", MANY, &mut |_| json!({}));
    }
}

fn new_page(wiki: &mut Generator, name: &str, run: usize) -> Value {
    let (frontmatter, body) = wiki.page();
    json!({"id": format!("{}/{name}-{run}", wiki.map(run)), "frontmatter": frontmatter, "body": body})
}

fn patch(server: &mut Client, id: String) -> Value {
    json!({"if_match": server.hash(&id), "id": id, "old_string": "Status: current", "new_string": "Status: current again"})
}

fn writes(server: &mut Client, wiki: &mut Generator, table: &Table) {
    table.calls(server, "concept_write", ", a new page", MANY, |_, run| new_page(wiki, "new", run));
    table.calls(server, "concept_patch", "", MANY, |server, _| patch(server, wiki.any_id()));
    table.calls(server, "search", ", right after a write", SOME, |server, _| {
        let arguments = patch(server, wiki.any_id());
        server.call("concept_patch", arguments);
        json!({"query": wiki.query_word()})
    });
    table.calls(server, "concept_batch", " of 50 new pages", FEW, |_, run| {
        let mut operation = |number| {
            // Fifty pages must fit the batch's size limit.
            let mut pages = std::iter::repeat_with(|| new_page(wiki, "batch", 50 * run + number));
            let mut page =
                pages.find(|page| page["body"].as_str().unwrap().len() < 14_000).unwrap();
            page["op"] = json!("write");
            page
        };
        json!({"operations": (0..50).map(&mut operation).collect::<Vec<_>>()})
    });
    table.calls(
        server,
        "concept_delete",
        "",
        SOME,
        |_, run| json!({"id": format!("{}/new-{run}", wiki.map(run))}),
    );
    table.calls(
        server,
        "map_create",
        "",
        FEW,
        |_, run| json!({"name": format!("extra-{run}"), "title": "Extra"}),
    );
}

/// Deferred work counts: the clock stops when the process has exited with every commit in git.
fn burst(sandbox: &Sandbox, wiki: &mut Generator, table: &Table) {
    let commits = || sandbox.git(&["rev-list", "--count", "HEAD"]).trim().parse::<usize>().unwrap();
    let (before, mut server) = (commits(), sandbox.serve());
    server.call("search", json!({"query": "related"}));
    let write = |run| json!({"name": "concept_write", "arguments": new_page(wiki, "burst", run)});
    let writes: Vec<_> = (0..BURST).map(write).collect();
    let mut peak = None;
    let total = timed(|| {
        writes.into_iter().for_each(|params| _ = timed_request(&mut server, "tools/call", params));
        peak = peak_kilobytes(&server);
        server.close();
    });
    assert_eq!(commits() - before, BURST);
    table.row("A write in a burst, until exit (mean)", vec![total / BURST as u32; BURST], peak);
}
