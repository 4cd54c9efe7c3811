//! What the machine allows, and what a server with no log, index or history costs on it.

use std::fs::File;
use std::io::Write;

use serde_json::json;

use crate::measure::{Table, timed};
use crate::support::{Client, Sandbox};
use crate::wiki::Generator;

const RUNS: usize = 500;

pub fn disk(sandbox: &Sandbox, table: &Table) {
    let mut file = File::create(sandbox.outside("floor")).unwrap();
    let mut append = || file.write_all(&[1; 4096]).and_then(|()| file.sync_data()).unwrap();
    table.row(
        "Floor: append 4 KB and `fdatasync`",
        (0..RUNS).map(|_| timed(&mut append)).collect(),
        None,
    );
}

pub fn peer(program: &str, sandbox: &Sandbox, wiki: &mut Generator, table: &Table) {
    let mut command = sandbox.isolated(program);
    command.arg(&sandbox.kb);
    let mut server = Client::start(command, "bench");
    let path = |id: String| sandbox.kb.join(format!("data/{id}.md"));
    table.calls(
        &mut server,
        "read_text_file",
        " (peer)",
        RUNS,
        |_, _| json!({"path": path(wiki.any_id())}),
    );
    table.calls(
        &mut server,
        "write_file",
        " (peer)",
        RUNS,
        |_, _| json!({"path": path(wiki.any_id()), "content": wiki.page().1}),
    );
}
