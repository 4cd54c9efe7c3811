//! Search quality as nDCG@10, beside SQLite FTS5 with the porter tokenizer and an OR query.
//!
//! `cargo bench --bench relevance -- DIR` needs the `sqlite3` program, and in DIR a test collection:
//! `docs.jsonl` (`id`, `title`, `text`), `queries.jsonl` (`id`, `text`) and `qrels.tsv` (a header,
//! then query id, document id and gain).

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use support::{Ran, Sandbox, ids};

const DEPTH: usize = 10;

#[derive(Deserialize)]
struct Item {
    id: String,
    #[serde(default)]
    title: String,
    text: String,
}

/// The gain of each judged document, by query.
type Judgments = HashMap<String, HashMap<String, f64>>;

fn main() {
    let Some(folder) =
        std::env::args().skip(1).find(|argument| Path::new(argument).join("qrels.tsv").is_file())
    else {
        return println!(
            "relevance: no collection given; run `cargo bench --bench relevance -- DIR`"
        );
    };
    let read = |name| fs::read_to_string(Path::new(&folder).join(name)).unwrap();
    let items = |name| {
        Vec::<Item>::from_iter(read(name).lines().map(|line| serde_json::from_str(line).unwrap()))
    };
    let (documents, queries) = (items("docs.jsonl"), items("queries.jsonl"));
    let mut judgments = Judgments::new();
    for line in read("qrels.tsv").lines().skip(1) {
        let [query, document, gain] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("bad judgment {line:?}")
        };
        judgments
            .entry(query.into())
            .or_default()
            .insert(document.into(), gain.trim().parse().unwrap());
    }
    let sandbox = Sandbox::new();
    let ours = mean_ndcg(&queries, &cartographer(&sandbox, &documents, &queries), &judgments);
    let baseline = mean_ndcg(&queries, &fts5(&sandbox, &documents, &queries), &judgments);
    println!(
        "nDCG@{DEPTH}: Cartographer {ours:.4}, FTS5 {baseline:.4} ({:+.1}%)",
        100.0 * (ours / baseline - 1.0)
    );
}

fn cartographer(sandbox: &Sandbox, documents: &[Item], queries: &[Item]) -> Vec<Vec<String>> {
    for (number, Item { title, text, .. }) in documents.iter().enumerate() {
        sandbox
            .write(&format!("{number}.md"), format!("---\ntitle: {}\n---\n{text}\n", json!(title)));
    }
    let mut server = sandbox.serve();
    let rank = |query: &Item| {
        let found = server.call("search", json!({"query": query.text, "limit": DEPTH}));
        ids(&found)
            .iter()
            .map(|number| documents[number.parse::<usize>().unwrap()].id.clone())
            .collect()
    };
    queries.iter().map(rank).collect()
}

fn fts5(sandbox: &Sandbox, documents: &[Item], queries: &[Item]) -> Vec<Vec<String>> {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
    let mut sql = "create virtual table t using fts5(id unindexed, title, body, tokenize='porter unicode61');\n".to_owned();
    for Item { id, title, text } in documents {
        sql += &format!(
            "insert into t values ({}, {}, {});\n",
            quoted(id),
            quoted(title),
            quoted(text)
        );
    }
    for query in queries {
        let words =
            query.text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
        let any_word = words.map(|word| format!("\"{word}\"")).collect::<Vec<_>>().join(" OR ");
        sql += &format!(
            "select json_group_array(id) from (select id from t where t match '{any_word}' order by bm25(t) limit {DEPTH});\n"
        );
    }
    fs::write(sandbox.outside("fts5.sql"), sql).unwrap();
    let lines = Ran::of(sandbox.isolated("sqlite3").args([":memory:", ".read fts5.sql"])).success();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Over the queries that have a relevant document.
fn mean_ndcg(queries: &[Item], rankings: &[Vec<String>], judgments: &Judgments) -> f64 {
    let discounted = |gains: Vec<f64>| {
        gains
            .iter()
            .take(DEPTH)
            .zip(2..)
            .map(|(gain, rank)| gain / f64::from(rank).log2())
            .sum::<f64>()
    };
    let score = |(query, ranking): (&Item, &Vec<String>)| {
        let judged = judgments.get(&query.id)?;
        let mut best: Vec<_> = judged.values().copied().collect();
        best.sort_by(|a, b| b.total_cmp(a));
        let ideal = Some(discounted(best)).filter(|ideal| *ideal > 0.0)?;
        Some(
            discounted(
                ranking.iter().map(|id| judged.get(id).copied().unwrap_or_default()).collect(),
            ) / ideal,
        )
    };
    let scores: Vec<_> = queries.iter().zip(rankings).filter_map(score).collect();
    scores.iter().sum::<f64>() / scores.len() as f64
}
