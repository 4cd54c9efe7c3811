//! The quoted `src` and `href` attributes of HTML tags.

use std::ops::Range;

use super::{Enclosure, Link, LinkStyle, markdown};

/// What lies between each pair is shown or run, and links nowhere.
const VERBATIM: [(&str, &str); 4] =
    [("<!--", "-->"), ("<pre", "</pre"), ("<code", "</code"), ("<script", "</script")];

/// The links in a block of HTML, or in one inline tag.
pub fn links(file: &str, html: Range<usize>) -> Vec<Link> {
    let (mut links, mut rest) = (Vec::new(), &file[html.clone()]);
    while let Some(start) = rest.find('<') {
        rest = &rest[start..];
        let verbatim = VERBATIM.iter().find(|(opener, _)| rest.starts_with(opener));
        let Some(len) = rest.find(verbatim.map_or(">", |(_, closer)| closer)) else { break };
        if verbatim.is_none() {
            let at = html.end - rest.len();
            links.extend(
                ["src=", "href="]
                    .into_iter()
                    .filter_map(|name| attribute(file, at..at + len, name)),
            );
        }
        rest = &rest[len..];
    }
    links
}

fn attribute(file: &str, tag: Range<usize>, name: &str) -> Option<Link> {
    let text = &file[tag.clone()];
    let (at, _) =
        text.match_indices(name).find(|(at, _)| text[..*at].ends_with(char::is_whitespace))?;
    let quoted = &text[at + name.len()..];
    let (value, _) = quoted.strip_prefix(['"', '\''])?.split_once(&quoted[..1])?;
    let (address, fragment) = value.split_once('#').unwrap_or((value, ""));
    let path = address.split('?').next().unwrap_or_default();
    // An entity or a template's placeholder is not the name of a file.
    let is_plain = !path.is_empty() && path.trim() == path && !path.contains(['&', '{', '<', '\n']);
    let start = tag.start + at + name.len() + 1;
    (is_plain && !markdown::is_external(value)).then(|| Link {
        style: LinkStyle::Markdown,
        embed: name == "src=",
        target: markdown::decode(path).into_owned(),
        fragment: (!fragment.is_empty()).then(|| markdown::decode(fragment).into_owned()),
        line: 0,
        span: start..start + path.len(),
        enclosure: Enclosure::Attribute,
    })
}

/// Spells a path inside either kind of quotes.
pub fn encode(path: &str, old: &str) -> String {
    markdown::encode(path, old, true).replace('&', "%26").replace('"', "%22").replace('\'', "%27")
}
