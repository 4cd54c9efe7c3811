//! What each of our parsers must do with any bytes. libFuzzer and `tests/parsers.rs` both call these.

use cartographer_engine::log::{self, Position, Record, Role};
use cartographer_engine::queries::operations;
use cartographer_engine::text::{self, Document};
use cartographer_engine::wiki::Page;
use cartographer_schemas::Object;
use cartographer_schemas::config::Profile;
use cartographer_server::tools;
use serde_json::Value;

/// One frame. Its checksums are mended first, or no mutation would get past them.
pub fn log(bytes: &[u8]) {
    let mut frame = bytes.to_vec();
    if frame.len() >= 24 {
        let body = crc32fast::hash(&frame[24..]);
        frame[16..20].copy_from_slice(&body.to_le_bytes());
        let header = crc32fast::hash(&frame[..20]);
        frame[20..24].copy_from_slice(&header.to_le_bytes());
    }
    let Ok(record) = Record::parse(frame.into(), Position::start_of(1)) else { return };
    assert!(record.frame().len() <= bytes.len());
    _ = (operations::describe(&record), record.part_with_role(Role::Arguments));
    for (_, part) in record.parts() {
        // With the digest mended too, the decoder sees the bytes.
        let stored = record.stored(part);
        _ = log::PartRef { digest: log::signing::hash(stored), ..*part }.open(stored);
    }
}

/// A bundle.
pub fn bundle(bytes: &[u8]) {
    if let Ok(proof) = log::bundle::verify(bytes, None) {
        assert!(proof.chain.last.head.seq > 0 && serde_json::from_slice::<Value>(bytes).is_ok());
    }
}

/// A page, a NUL, and the keys to set as JSON. An edit either reads back equal or is refused.
pub fn frontmatter(bytes: &[u8]) {
    let input = String::from_utf8_lossy(bytes);
    let (file, set) = input.rsplit_once('\0').unwrap_or((&input, r#"{"type": "Note"}"#));
    let document = Document::parse(file);
    assert_eq!(document.with_body(&document.body()), file);
    let (Ok(set), Ok(before)) = (serde_json::from_str::<Object>(set), document.frontmatter())
    else {
        return;
    };
    let Ok(merged) = document.merge_frontmatter(&set, &[]) else { return };
    let merged = Document::parse(&merged);
    assert_eq!(merged.body(), document.body());
    let after = merged.frontmatter().unwrap().map(|it| it.to_json()).unwrap_or_default();
    for (key, value) in before.map(|it| it.to_json()).unwrap_or_default() {
        assert!(set.contains_key(&key) || after.get(&key) == Some(&value), "{key} changed");
    }
    assert!(set.iter().all(|(key, value)| after.contains_key(key) != value.is_null()));
}

/// A page. Its links lie in order within it, so that a move can splice them.
pub fn links(bytes: &[u8]) {
    let page = Page::parse(bytes);
    let Ok(file) = std::str::from_utf8(bytes) else { return };
    let document = Document::parse(file);
    let in_body = text::scan(&document).links;
    assert_eq!(page.links().count(), in_body.len());
    let mut end = 0;
    for link in text::frontmatter_links(&document).iter().chain(&in_body) {
        assert!(end <= link.span.start && file.get(link.span.clone()).is_some(), "{link:?}");
        assert!(!link.spell(file, "new name").is_empty());
        end = link.span.end;
    }
    assert!(text::headings(file).iter().all(|heading| file.get(heading.content.clone()).is_some()));
}

/// A JSON object, as the arguments of every tool. Checking them twice changes nothing more.
pub fn arguments(bytes: &[u8]) {
    let Ok(arguments) = serde_json::from_slice::<Object>(bytes) else { return };
    for tool in tools::listed(Profile::Full) {
        if let Ok(Value::Object(checked)) = tool.check(arguments.clone()) {
            assert_eq!(tool.check(checked.clone()), Ok(checked.into()));
        }
    }
}
