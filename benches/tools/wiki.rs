//! The wiki under test, and the ids, queries and pages that the calls use.

use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, files_in};

const VOCABULARY: usize = 40_000;
const LINKS_PER_PAGE: usize = 5;
const PAGE_BYTES: std::ops::RangeInclusive<usize> = 1_000..=30_000;
const TYPES: [&str; 4] = ["Note", "Runbook", "Decision", "Reference"];
const SYLLABLES: [&str; 24] = [
    "an", "ber", "ca", "con", "de", "el", "fi", "ga", "hor", "in", "lo", "ma", "ne", "or", "pre",
    "qu", "ri", "sol", "ta", "tion", "un", "ve", "ing", "s",
];

pub struct Generator {
    random: Rng,
    pub pages: usize,
    maps: usize,
    words: Vec<String>,
    /// Real bodies to draw from; empty for generated text.
    bodies: Vec<String>,
}

impl Generator {
    pub fn new(seed: u64, pages: usize, maps: usize, from: Option<&Path>) -> Self {
        let mut random = Rng::with_seed(seed);
        let word = |rank: usize| {
            (0..2 + rank.max(1).ilog10() / 2 + random.u32(..2))
                .map(|_| SYLLABLES[random.usize(..24)])
                .collect()
        };
        let words = (0..VOCABULARY).map(word).collect();
        let files = from
            .map(files_in)
            .unwrap_or_default()
            .into_iter()
            .filter(|(path, _)| path.ends_with(".md"));
        let body = |text: String| {
            cartographer_engine::text::Document::parse(&text)
                .body()
                .trim_start_matches(['-', '\n'])
                .to_owned()
        };
        let bodies = files.filter_map(|(_, bytes)| String::from_utf8(bytes).ok()).map(body);
        Self {
            random,
            pages,
            maps,
            words,
            bodies: bodies.filter(|it| PAGE_BYTES.contains(&it.len())).collect(),
        }
    }

    /// Writes the wiki as a git repository with no log yet. Returns its size in bytes.
    pub fn fill(&mut self, sandbox: &Sandbox) -> usize {
        sandbox.write(
            "data/index.md",
            "---\ntype: Index\ntitle: Knowledge Base\n---\n# Knowledge Base\n",
        );
        sandbox.write("data/log.md", "# Log\n\n");
        sandbox.write(
            "templates/note.md",
            "---\ntype: Note\ntitle: \"{{title}}\"\n---\n# {{title}}\n",
        );
        for map in 0..self.maps {
            sandbox.write(
                &format!("data/map-{map}/_map.md"),
                format!("---\ntype: Map\ntitle: Map {map}\n---\n"),
            );
            sandbox.write(
                &format!("data/map-{map}/index.md"),
                format!("---\ntype: Index\n---\n# Map {map}\n"),
            );
        }
        let mut bytes = 0;
        for number in 0..self.pages {
            let (frontmatter, body) = self.page();
            let lines: String = frontmatter
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, value)| format!("{key}: {value}\n"))
                .collect();
            bytes += lines.len() + body.len();
            sandbox
                .write(&format!("data/{}.md", self.id(number)), format!("---\n{lines}---\n{body}"));
        }
        for args in [
            &["init", "-qb", "main"][..],
            &["add", "."],
            &["-c", "gc.auto=0", "commit", "-qm", "wiki"],
            &["gc", "-q"],
        ] {
            sandbox.git(args);
        }
        // Or the first sync under test would pay for writing all this.
        Ran::of(&mut sandbox.isolated("sync")).success();
        bytes
    }

    pub fn id(&self, number: usize) -> String {
        format!("{}/page-{number}", self.map(number))
    }

    pub fn map(&self, number: usize) -> String {
        format!("map-{}", number % self.maps)
    }

    pub fn any_id(&mut self) -> String {
        let number = self.random.usize(..self.pages);
        self.id(number)
    }

    pub fn any_tag(&mut self) -> String {
        format!("tag-{}", self.random.usize(..50))
    }

    /// A page's frontmatter and body. The body ends in `Status: current.` for patches to find.
    pub fn page(&mut self) -> (Value, String) {
        let title = self.sentence(4);
        let text = match self.bodies.len() {
            0 => self.prose(),
            count => self.bodies[self.random.usize(..count)].clone(),
        };
        let links: String =
            (0..LINKS_PER_PAGE).map(|_| format!("- [[{}]]\n", self.any_id())).collect();
        let (kind, tags) =
            (TYPES[self.random.usize(..TYPES.len())], [self.any_tag(), self.any_tag()]);
        let frontmatter =
            json!({"type": kind, "title": title, "description": self.sentence(12), "tags": tags});
        (frontmatter, format!("{text}\n## Related\n\n{links}\nStatus: current.\n"))
    }

    /// A word of five letters or more, as often as it occurs in the pages.
    pub fn query_word(&mut self) -> String {
        loop {
            let word = match self.bodies.len() {
                0 => self.word().to_owned(),
                count => {
                    let words: Vec<_> = self.bodies[self.random.usize(..count)]
                        .split(|it: char| !it.is_alphabetic())
                        .collect();
                    words[self.random.usize(..words.len())].to_owned()
                }
            };
            if word.chars().count() >= 5 {
                return word;
            }
        }
    }

    /// Sizes are spread evenly on a log scale, as documentation pages roughly are.
    fn prose(&mut self) -> String {
        let bytes = (*PAGE_BYTES.start() as f64 * 30f64.powf(self.random.f64())) as usize;
        let mut text = String::new();
        while text.len() < bytes {
            text += &match self.random.usize(..10) {
                0 | 1 => format!("## {}\n\n", self.sentence(3)),
                2 => format!("```sh\n{} --{}\n```\n\n", self.sentence(2), self.sentence(1)),
                3 => format!(
                    "- **{}**: {}\n- `{}`\n\n",
                    self.sentence(1),
                    self.sentence(9),
                    self.sentence(2)
                ),
                _ => format!("{}. {}.\n\n", self.sentence(20), self.sentence(25)),
            };
        }
        text
    }

    fn sentence(&mut self, words: usize) -> String {
        (0..words).map(|_| self.word().to_owned()).collect::<Vec<_>>().join(" ")
    }

    /// Frequencies follow Zipf's law.
    fn word(&mut self) -> &str {
        &self.words[(VOCABULARY as f64).powf(self.random.f64()) as usize - 1]
    }
}
