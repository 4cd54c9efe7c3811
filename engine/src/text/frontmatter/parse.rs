//! Builds values from YAML events, and notes where each one is written.

use std::ops::Range;

use cartographer_schemas::limits::{FRONTMATTER_BYTES_MAX, FRONTMATTER_DEPTH_MAX};
use cartographer_schemas::{Code, Failure, Object};
use foldhash::{HashMap, HashSet};
use granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, StructureStyle, Tag};
use serde_json::{Number, Value};

use super::{Frontmatter, FrontmatterError, Node};

/// What anchors and aliases may copy in all, so that a small block cannot expand without end.
const COPIED_BYTES_MAX: usize = 4 * FRONTMATTER_BYTES_MAX;

/// A block's text, its values and their places.
#[derive(Default)]
pub struct Parsed<'a> {
    pub yaml: &'a str,
    pub frontmatter: Frontmatter,
    pub root: Source,
}

/// Where and how a node is written.
#[derive(Default)]
pub struct Source {
    /// From the node's tag to its last token. Empty for a null that is left out.
    pub span: Range<usize>,
    pub style: Style,
    /// A list's items, or a mapping's keys and values in turn. An alias has none.
    pub children: Vec<Source>,
}

/// The syntax of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// A `|` or `>` scalar.
    Lines,
    Alias,
    /// A collection in brackets.
    Flow,
    /// A collection with a line for each member.
    #[default]
    Block,
}

impl<'a> Parsed<'a> {
    /// Parses the lines between the delimiters. A block without content is an empty mapping.
    pub fn new(yaml: &'a str) -> Result<Self, FrontmatterError> {
        if yaml.len() > FRONTMATTER_BYTES_MAX {
            let message = format!("the block is over {FRONTMATTER_BYTES_MAX} bytes");
            return Err(FrontmatterError { line: 1, message });
        }
        let events = Parser::new_from_str(yaml);
        let mut builder = Builder { yaml, events, anchors: HashMap::default(), copied: 0, end: 0 };
        let mut parsed = None;
        loop {
            match builder.next()? {
                (Event::StreamEnd { .. }, _) => break,
                (event, _) if !event.is_node() => {}
                (_, span) if parsed.is_some() => {
                    return Err(error(&span, "a second YAML document starts here"));
                }
                (event, span) => parsed = Some(builder.root(event, span)?),
            }
        }
        Ok(parsed.unwrap_or(Self { yaml, ..Self::default() }))
    }
}

struct Builder<'a> {
    yaml: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    /// The end of the last token that belongs to a node.
    end: usize,
}

type Built<T> = Result<T, FrontmatterError>;

impl<'a> Builder<'a> {
    fn next(&mut self) -> Built<(Event<'a>, Span)> {
        let event = self.events.next().expect("no event is asked for after the stream's end");
        event.map_err(|error| {
            // An unclosed quote or bracket may be noticed only past the last line.
            let line = error.marker().line().min(self.yaml.lines().count());
            FrontmatterError { line: file_line(line), message: error.info() }
        })
    }

    fn root(&mut self, event: Event<'a>, span: Span) -> Built<Parsed<'a>> {
        let shape = match self.node(event, span, 1)? {
            (Node::Map(entries), root) => {
                return Ok(Parsed { yaml: self.yaml, frontmatter: Frontmatter(entries), root });
            }
            (Node::List(_), _) => "a list",
            (Node::Null, _) => "null",
            (Node::Scalar { is_string: true, .. }, _) => "a string",
            (Node::Scalar { is_string: false, .. }, _) => "a number or boolean",
        };
        Err(error(&span, format!("expected a mapping of `key: value` lines, found {shape}")))
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Built<(Node, Source)> {
        let anchor = event.anchor_id();
        let mut children = Vec::new();
        let (node, style) = match event {
            Event::Scalar { value, style, tag, .. } => {
                let style = scalar_style(style);
                (scalar(value.into_owned(), style, tag.as_deref()), style)
            }
            Event::Alias { anchor_id, .. } => (self.alias(anchor_id, &span, depth)?, Style::Alias),
            _ if depth > FRONTMATTER_DEPTH_MAX => return Err(error(&span, too_deep())),
            Event::SequenceStart { style, .. } => {
                (self.list(style, depth, &mut children)?, collection_style(style))
            }
            Event::MappingStart { style, .. } => {
                (self.map(style, depth, &mut children)?, collection_style(style))
            }
            _ => return Err(error(&span, "expected a value")),
        };
        if let Some(anchor) = anchor {
            self.charge(&node, &span)?;
            self.anchors.insert(anchor, node.clone());
        }
        if !matches!(style, Style::Flow | Style::Block) {
            self.pass(&span);
        }
        let start = span.tag_start().unwrap_or(span.start).byte_offset().unwrap_or(self.end);
        Ok((node, Source { span: start.min(self.end)..self.end, style, children }))
    }

    /// Moves `end` past a token. The span of a `|` scalar takes in the blank lines after it.
    fn pass(&mut self, span: &Span) {
        let Some(range) = span.byte_range() else { return };
        let token = self.yaml.get(range.clone()).unwrap_or_default().trim_ascii_end();
        if !token.is_empty() {
            self.end = self.end.max(range.start + token.len());
        }
    }

    /// The next member of a collection, or `None` at its end.
    fn member(&mut self, style: StructureStyle) -> Built<Option<(Event<'a>, Span)>> {
        let (event, span) = self.next()?;
        if event.is_node() {
            return Ok(Some((event, span)));
        }
        if style == StructureStyle::Flow {
            self.pass(&span);
        }
        Ok(None)
    }

    fn list(&mut self, style: StructureStyle, depth: usize, at: &mut Vec<Source>) -> Built<Node> {
        let mut items = Vec::new();
        while let Some((event, span)) = self.member(style)? {
            let (item, source) = self.node(event, span, depth + 1)?;
            items.push(item);
            at.push(source);
        }
        Ok(Node::List(items))
    }

    fn map(&mut self, style: StructureStyle, depth: usize, at: &mut Vec<Source>) -> Built<Node> {
        let (mut entries, mut lines) = (Vec::new(), Vec::new());
        while let Some((event, span)) = self.member(style)? {
            let (key, key_source) = match self.node(event, span, depth + 1)? {
                (_, source) if source.span.is_empty() => {
                    return Err(error(&span, "a key is missing"));
                }
                (Node::Scalar { text, .. }, source) => (text, source),
                (Node::Null, source) => (self.yaml[source.span.clone()].to_owned(), source),
                _ => return Err(error(&span, "a key must be text; quote a value like `{{x}}`")),
            };
            lines.push(span.start.line());
            let (event, span) = self.next()?;
            let (value, value_source) = self.node(event, span, depth + 1)?;
            entries.push((key, value));
            at.extend([key_source, value_source]);
        }
        let mut seen = HashSet::with_capacity_and_hasher(entries.len(), Default::default());
        if let Some(index) = entries.iter().position(|(key, _)| !seen.insert(key)) {
            let message = format!("the key {:?} appears twice", entries[index].0);
            return Err(FrontmatterError { line: file_line(lines[index]), message });
        }
        Ok(Node::Map(entries))
    }

    fn alias(&mut self, anchor: usize, span: &Span, depth: usize) -> Built<Node> {
        let node = self.anchors.get(&anchor).cloned();
        let node = node.ok_or_else(|| error(span, "an alias refers to a value that holds it"))?;
        if depth - 1 + self.charge(&node, span)? > FRONTMATTER_DEPTH_MAX {
            return Err(error(span, too_deep()));
        }
        Ok(node)
    }

    /// Counts a copy of `node` against the limit, and returns the levels that it nests.
    fn charge(&mut self, node: &Node, span: &Span) -> Built<usize> {
        let levels = measure(node, &mut self.copied);
        if self.copied > COPIED_BYTES_MAX {
            return Err(error(span, format!("aliases expand to over {COPIED_BYTES_MAX} bytes")));
        }
        Ok(levels)
    }
}

/// Adds the memory that `node` takes to `bytes`, and returns the levels that it nests.
fn measure(node: &Node, bytes: &mut usize) -> usize {
    *bytes += size_of::<Node>();
    match node {
        Node::Null => 0,
        Node::Scalar { text, .. } => {
            *bytes += text.len();
            0
        }
        Node::List(items) => 1 + items.iter().map(|item| measure(item, bytes)).max().unwrap_or(0),
        Node::Map(entries) => {
            *bytes += entries.iter().map(|(key, _)| key.len()).sum::<usize>();
            1 + entries.iter().map(|(_, node)| measure(node, bytes)).max().unwrap_or(0)
        }
    }
}

/// Refuses values that nest deeper than a block may.
pub fn check_depth(values: &Object) -> Result<(), Failure> {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(map) => levels > 0 && map.values().all(|item| fits(item, levels - 1)),
            _ => true,
        }
    }
    if values.values().all(|value| fits(value, FRONTMATTER_DEPTH_MAX - 1)) {
        return Ok(());
    }
    let failure = Failure::new(Code::TooLarge, too_deep(), "Flatten the frontmatter.");
    Err(failure.with("limit", FRONTMATTER_DEPTH_MAX))
}

fn scalar(text: String, style: Style, tag: Option<&Tag>) -> Node {
    let is_text = match tag.and_then(Tag::core_suffix) {
        Some(kind) => kind == "str",
        None => style != Style::Plain,
    };
    if !is_text && matches!(&*text, "" | "~" | "null" | "Null" | "NULL") {
        return Node::Null;
    }
    Node::Scalar { is_string: is_text || literal(&text).is_none(), text }
}

/// The boolean or number that a plain scalar spells, unless JSON would respell the number.
pub fn literal(text: &str) -> Option<Value> {
    match text {
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ if !text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => None,
        _ => text.parse::<Number>().ok().filter(|n| n.to_string() == text).map(Value::Number),
    }
}

fn scalar_style(style: ScalarStyle) -> Style {
    match style {
        ScalarStyle::Plain { .. } => Style::Plain,
        ScalarStyle::SingleQuoted { .. } => Style::SingleQuoted,
        ScalarStyle::DoubleQuoted { .. } => Style::DoubleQuoted,
        _ => Style::Lines,
    }
}

fn collection_style(style: StructureStyle) -> Style {
    if style == StructureStyle::Flow { Style::Flow } else { Style::Block }
}

fn too_deep() -> String {
    format!("the frontmatter nests more than {FRONTMATTER_DEPTH_MAX} levels deep")
}

fn error(span: &Span, message: impl Into<String>) -> FrontmatterError {
    FrontmatterError { line: file_line(span.start.line()), message: message.into() }
}

/// The block starts on the file's second line.
fn file_line(block_line: usize) -> u32 {
    block_line as u32 + 1
}
