//! `[[target#fragment|label]]`, in a body or in frontmatter.

use std::ops::Range;

use super::{Enclosure, Link, LinkStyle, in_file_order, trimmed};
use crate::text::frontmatter::{Parsed, Source, Style, unescape};
use crate::text::{Document, Node};

/// Reads the link whose text between the double brackets is `inside`.
pub fn link(file: &str, inside: Range<usize>, enclosure: Enclosure) -> Option<Link> {
    let text = &file[inside.clone()];
    // In a table the bar is written `\|`.
    let address = text.split_once('|').map_or(text, |(address, _)| address.trim_end_matches('\\'));
    let (target, fragment) = address.split_once('#').unwrap_or((address, ""));
    let is_url =
        target.contains("://") || target.starts_with("//") || target.starts_with("mailto:");
    if is_url || target.contains(['[', ']']) || address.contains('\n') {
        return None;
    }
    let decode = |text: &str| match enclosure {
        Enclosure::SingleQuotes => text.trim().replace("''", "'"),
        Enclosure::DoubleQuotes => unescape(text.trim()),
        _ => text.trim().to_owned(),
    };
    let link = Link {
        style: LinkStyle::Wiki,
        embed: file[..inside.start].ends_with("![[") && !file[..inside.start].ends_with("\\![["),
        target: decode(target),
        fragment: Some(decode(fragment)).filter(|fragment| !fragment.is_empty()),
        line: 0,
        span: trimmed(file, inside.start..inside.start + target.len()),
        enclosure,
    };
    (!link.target.is_empty() || link.fragment.is_some()).then_some(link)
}

/// The wiki-links in frontmatter values. A block that does not parse has none.
pub fn frontmatter_links(document: &Document) -> Vec<Link> {
    let mut links = Vec::new();
    if let Some((start, yaml)) = document.block()
        && yaml.contains("[[")
        && let Ok(parsed) = Parsed::new(yaml)
    {
        parsed.for_each_string(|source| in_string(document.text(), start, source, &mut links));
    }
    in_file_order(links, document.text())
}

/// The bare ids under some frontmatter `keys`, each alone or in a list, as if they were wiki-links.
pub fn frontmatter_ids(document: &Document, keys: &[&str]) -> Vec<Link> {
    let block = document.block().filter(|(_, yaml)| keys.iter().any(|key| yaml.contains(key)));
    let Some((start, yaml)) = block else { return Vec::new() };
    let parsed = Parsed::new(yaml).unwrap_or_default();
    let entries = parsed.frontmatter.entries().zip(parsed.root.children.iter().skip(1).step_by(2));
    let values = entries.filter(|((key, _), _)| keys.contains(key));
    let items = values.flat_map(|((_, node), source)| match node {
        Node::List(items) => items.iter().zip(&source.children),
        _ => std::slice::from_ref(node).iter().zip(std::slice::from_ref(source)),
    });
    let ids = items.filter_map(|(node, Source { span, style, .. })| {
        let Node::Scalar { text, .. } = node else { return None };
        let quote = usize::from(matches!(style, Style::SingleQuoted | Style::DoubleQuoted));
        let inside = start + span.start + quote..start + span.end - quote;
        link(document.text(), inside, enclosure_of(*style)).filter(|link| link.target == *text)
    });
    in_file_order(ids.collect(), document.text())
}

fn enclosure_of(style: Style) -> Enclosure {
    match style {
        Style::SingleQuoted => Enclosure::SingleQuotes,
        Style::DoubleQuoted => Enclosure::DoubleQuotes,
        _ => Enclosure::DoubleBrackets,
    }
}

/// Finds the links in one string of a block that starts at `block_start`.
fn in_string(file: &str, block_start: usize, source: &Source, links: &mut Vec<Link>) {
    let mut span = block_start + source.span.start..block_start + source.span.end;
    let enclosure = enclosure_of(source.style);
    // To YAML an unquoted `[[page]]` is a list in a list, but its author meant a link.
    let is_bracketed = file[..span.start].ends_with("[[") && file[span.end..].starts_with("]]");
    if source.style == Style::Plain && is_bracketed {
        span = span.start - 2..span.end + 2;
    }
    let mut from = span.start;
    while let Some(close) = file[from..span.end].find("]]").map(|at| from + at) {
        if let Some(open) = file[from..close].rfind("[[") {
            links.extend(link(file, from + open + 2..close, enclosure));
        }
        from = close + 2;
    }
}
