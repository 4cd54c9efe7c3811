//! For random calls, the live wiki, the replayed wiki and a simple model agree.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::support::{Client, Sandbox, ids, note};

const IDS: [&str; 5] = ["a/one", "a/two", "b/one", "b/três", "services/x"];
const WORDS: [&str; 4] = ["quokka", "wombat", "emu", "dingo"];

/// Each page's body.
type Model = BTreeMap<&'static str, String>;

#[derive(Clone, Debug)]
enum Change {
    Create(&'static str, String),
    Replace(&'static str, &'static str, &'static str),
    Delete(&'static str),
}

#[derive(Clone, Debug)]
enum Step {
    Single(Change),
    Batch(Vec<Change>),
    HandEdit(&'static str, String),
    Restart,
    Kill,
}

impl Change {
    fn id(&self) -> &'static str {
        let (Self::Create(id, _) | Self::Replace(id, ..) | Self::Delete(id)) = self;
        id
    }

    /// The model afterwards, or `None` if the change must be refused.
    fn apply(&self, mut model: Model) -> Option<Model> {
        match self {
            Self::Create(id, body) => model.insert(id, body.clone()).is_none().then_some(())?,
            Self::Replace(id, old, new) => {
                let body = model.get_mut(id).filter(|body| body.matches(old).count() == 1)?;
                *body = body.replace(old, new);
            }
            Self::Delete(id) => _ = model.remove(id)?,
        }
        Some(model)
    }

    /// The operation's name and arguments.
    fn call(&self, server: &mut Client) -> (&'static str, Value) {
        match self {
            Self::Create(id, body) => ("write", note(id, body)),
            Self::Replace(id, old, new) => {
                let hash = server
                    .try_call("concept_read", json!({"id": id}))
                    .map_or(json!("none"), |it| it["content_hash"].clone());
                ("patch", json!({"id": id, "if_match": hash, "old_string": old, "new_string": new}))
            }
            Self::Delete(id) => ("delete", json!({"id": id})),
        }
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let (id, word) = (|| prop::sample::select(&IDS[..]), || prop::sample::select(&WORDS[..]));
    let body =
        move || prop::collection::vec(word(), 1..4).prop_map(|words| words.join("\n") + "\n");
    let change = move || {
        prop_oneof![
            3 => (id(), body()).prop_map(|(id, body)| Change::Create(id, body)),
            3 => (id(), word(), word()).prop_map(|(id, old, new)| Change::Replace(id, old, new)),
            1 => id().prop_map(Change::Delete),
        ]
    };
    let step = prop_oneof![
        10 => change().prop_map(Step::Single),
        4 => prop::collection::vec(change(), 1..4).prop_map(Step::Batch),
        2 => (id(), body()).prop_map(|(id, body)| Step::HandEdit(id, body)),
        1 => Just(Step::Restart),
        1 => Just(Step::Kill),
    ];
    prop::collection::vec(step, 10..40)
}

fn path(id: &str) -> String {
    format!("{}{id}.md", if id.starts_with("services/") { "" } else { "data/" })
}

fn file(body: &str) -> String {
    format!("---\ntype: Note\n---\n{body}")
}

fn assert_agrees(sandbox: &Sandbox, server: &mut Client, model: &Model) {
    assert_eq!(ids(&server.call("concept_list", json!({}))), Vec::from_iter(model.keys().copied()));
    for id in IDS {
        assert_eq!(
            std::fs::read_to_string(sandbox.kb.join(path(id))).ok(),
            model.get(id).map(|body| file(body))
        );
        let read = server.try_call("concept_read", json!({"id": id})).ok();
        assert_eq!(
            read.as_ref().and_then(|it| it["body"].as_str()),
            model.get(id).map(String::as_str)
        );
    }
    for word in WORDS {
        let holders = model.values().filter(|body| body.contains(word)).count();
        assert_eq!(server.call("search", json!({"query": word}))["total"], holders);
    }
}

fn play(steps: Vec<Step>) {
    let sandbox = Sandbox::new();
    let (mut server, mut model) = (sandbox.serve(), Model::new());
    server.call("map_list", json!({}));
    for step in steps {
        let (result, expected) = match step {
            Step::Single(change) => {
                let (op, arguments) = change.call(&mut server);
                (server.try_call(&format!("concept_{op}"), arguments), change.apply(model.clone()))
            }
            Step::Batch(changes) => {
                let calls = changes.iter().map(|change| change.call(&mut server));
                let operations: Vec<_> = calls
                    .map(|(op, mut arguments)| {
                        arguments["op"] = json!(op);
                        arguments
                    })
                    .collect();
                let is_distinct =
                    IDS.iter().all(|id| changes.iter().filter(|it| it.id() == *id).count() < 2);
                let expected =
                    changes.iter().try_fold(model.clone(), |model, change| change.apply(model));
                (
                    server.try_call("concept_batch", json!({"operations": operations})),
                    expected.filter(|_| is_distinct),
                )
            }
            Step::HandEdit(id, body) => {
                sandbox.write(&path(id), file(&body));
                model.insert(id, body);
                (server.try_call("concept_read", json!({"id": id})), Some(model.clone()))
            }
            Step::Restart | Step::Kill => {
                if matches!(step, Step::Restart) {
                    server.close()
                } else {
                    drop(server)
                }
                server = sandbox.serve();
                (server.try_call("map_list", json!({})), Some(model.clone()))
            }
        };
        assert_eq!(result.is_ok(), expected.is_some(), "{result:?}");
        model = expected.unwrap_or(model);
    }
    assert_agrees(&sandbox, &mut server, &model);
    server.close();
    let live = (sandbox.visible_files(), sandbox.git(&["rev-parse", "HEAD"]));
    ["data", "services", ".git", ".cartographer/cache"]
        .iter()
        .for_each(|path| sandbox.remove(path));
    sandbox.ok(&["replay"]);
    assert_eq!((sandbox.visible_files(), sandbox.git(&["rev-parse", "HEAD"])), live);
    assert_agrees(&sandbox, &mut sandbox.serve(), &model);
}

proptest! {
    #![proptest_config(Config { cases: 16, max_shrink_iters: 60, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn live_replayed_and_modelled_state_agree(steps in steps()) {
        play(steps);
    }
}
