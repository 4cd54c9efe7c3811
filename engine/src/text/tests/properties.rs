use cartographer_schemas::Object;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::links::links;
use crate::text::*;

/// Pieces that mean something to YAML or Markdown, with `¦` between them.
const PIECES: &str = "a¦b¦é¦東¦1¦0¦.¦e¦no¦null¦ ¦  ¦\t¦\n¦\n¦\r\n¦\r¦\u{85}¦\u{feff}¦\0¦:¦: ¦a: ¦\nb: ¦\
    \n  c: ¦- ¦\n- ¦-¦---¦---\n¦...¦? ¦#¦ #¦# ¦,¦'¦\"¦\\¦&a ¦*a¦!¦!!str ¦|¦>¦%¦[¦]¦[[¦]]¦{¦}¦(¦)¦](¦]: ¦\
    <¦`¦```¦$¦^¦=¦{#¦&#35;¦<a id=¦|-|\n¦[a](b)¦[[a]]¦sk-¦-----BEGIN PRIVATE KEY-----";

fn text(pieces_max: usize) -> impl Strategy<Value = String> {
    let pieces = select(PIECES.split('¦').collect::<Vec<_>>());
    vec(pieces, 0..pieces_max).prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        1 => any::<String>().prop_map(Value::from),
        8 => text(5).prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            object(inner).prop_map(Value::from)
        ]
    })
}

fn object(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Object> {
    let key = prop_oneof![select(vec!["a", "b"]).prop_map(String::from), text(3)];
    vec((key, values), 0..4).prop_map(Object::from_iter)
}

fn read(file: &str) -> Object {
    Document::parse(file).frontmatter().unwrap().unwrap_or_default().to_json()
}

/// Entries as people write them, each to follow a key.
const HAND_WRITTEN: [&str; 12] = [
    " 007  # c\n",
    "\n",
    " 'x'\r\n",
    " \"x\n  y\"\n",
    " [a,\n  b, # c\n  {c: d}]\n",
    " {a: 1, b}\n",
    " >\n  x: y\n\n  # z\n",
    " |-\n    x\n",
    "\n- a\n-\n- - b\n",
    " # c\n  - a: 1\n    b: 2\n",
    "\n    a: [1]\n    # c\n    b:\n",
    " !tag &anchor\n  a: !!str 1\n",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_object_reads_back_equal(first in object(value()), second in object(value())) {
        let file = Document::parse("").with_frontmatter(&first).unwrap();
        prop_assert!(read(&file).iter().eq(&first));
        let file = Document::parse(&file).with_frontmatter(&second).unwrap();
        prop_assert_eq!(read(&file), second);
    }

    #[test]
    fn a_merge_changes_no_other_entry(
        [before, old, after] in [select(&HAND_WRITTEN), select(&HAND_WRITTEN), select(&HAND_WRITTEN)],
        new in value(),
    ) {
        let (head, tail) = (format!("---\nx:{before}# y\n"), format!("\n# z\nz:{after}---\nBody"));
        let set = Object::from_iter([("y".to_owned(), new.clone())]);
        let file = Document::parse(&format!("{head}y:{old}{tail}")).merge_frontmatter(&set, &[]).unwrap();
        prop_assert!(file.starts_with(&head) && file.ends_with(&tail), "{}", file);
        prop_assert_eq!(read(&file).remove("y").unwrap_or_default(), new);
    }

    #[test]
    fn any_file_can_be_read_and_put_back(yaml in text(8), body in text(40), set in object(value())) {
        for file in [format!("---\na: {yaml}\n---\n{body}"), format!("---\n{yaml}\n---\n"), body] {
            let document = Document::parse(&file);
            let (raw, body) = (document.frontmatter_raw().unwrap_or_default(), document.body());
            prop_assert_eq!(&document.with_body(&body), &file);
            prop_assert_eq!(&document.with_frontmatter_raw(&raw).unwrap(), &file);
            if let Ok(written) = document.with_frontmatter(&set) {
                prop_assert_eq!(&read(&written), &set);
                prop_assert_eq!(Document::parse(&written).body(), &*body);
            }
            prop_assert!(links(&file).iter().all(|link| file.get(link.span.clone()).is_some()));
            prop_assert!(headings(&file).iter().all(|it| file[it.content.clone()].len() >= it.bytes));
            prop_assert_eq!(mask_credentials(&file), &*file);
        }
    }

    #[test]
    fn an_edit_is_a_replacement_in_the_lf_text(file in text(40), old in text(3), new in text(4)) {
        let [file, old, new] = [file, old, new].map(|text| {
            text.split("\r\n").map(|part| part.replace('\r', "")).collect::<Vec<_>>().join("\r\n")
        });
        let lf = |text: &str| text.replace("\r\n", "\n");
        match apply_edits(&file, 0..file.len(), &[Edit { old: &old, new: &new, replace_all: true }]) {
            Ok((edited, _)) => prop_assert_eq!(lf(&edited), lf(&file).replace(&lf(&old), &lf(&new))),
            Err(_) => prop_assert!(old.is_empty() || !lf(&file).contains(&lf(&old))),
        }
    }
}
