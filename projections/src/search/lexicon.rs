//! A sorted word list packed into one string, so that a substring is found in a single scan.

use serde::{Deserialize, Serialize};

use super::terms::{Likeness, Term};

/// Words in byte order, each with a value.
#[derive(Serialize, Deserialize)]
pub(super) struct Lexicon<T> {
    /// The words, each followed by a space, which no term contains.
    text: String,
    /// Where each word starts and ends in `text`.
    spans: Vec<(u32, u32)>,
    values: Vec<T>,
}

impl<T> Default for Lexicon<T> {
    fn default() -> Self {
        Self { text: String::new(), spans: Vec::new(), values: Vec::new() }
    }
}

impl<T> Lexicon<T> {
    /// Adds a word that sorts after all the others.
    pub fn push(&mut self, word: &str, value: T) {
        let start = self.text.len() as u32;
        self.text.push_str(word);
        self.spans.push((start, self.text.len() as u32));
        self.text.push(' ');
        self.values.push(value);
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.iter_from(0)
    }

    /// The rank and value of `word`.
    pub fn get(&self, word: &str) -> Option<(usize, &T)> {
        let rank = self.spans.binary_search_by(|&span| self.word(span).cmp(word)).ok()?;
        Some((rank, &self.values[rank]))
    }

    /// The values of the words that resemble `term` without being it, each once.
    pub fn resembling(&self, term: &Term) -> Vec<(Likeness, &T)> {
        let beginnings = term.stem.iter().flat_map(|stem| &stem.beginnings);
        let forms: Vec<(&str, &T)> = beginnings
            .flat_map(|beginning| self.starting_with(beginning))
            .filter(|&(word, _)| word != term.text && term.shares_stem(word))
            .collect();
        let containing = self
            .containing(term)
            .filter(|&(word, _)| word != term.text && forms.iter().all(|&(form, _)| form != word));
        let forms = forms.iter().map(|&(_, value)| (Likeness::SameStem, value));
        forms.chain(containing.map(|(_, value)| (Likeness::Substring, value))).collect()
    }

    fn starting_with<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a T)> {
        let first = self.spans.partition_point(|&span| self.word(span) < prefix);
        self.iter_from(first).take_while(move |(word, _)| word.starts_with(prefix))
    }

    fn containing<'a>(&'a self, term: &Term) -> impl Iterator<Item = (&'a str, &'a T)> {
        let mut from = 0;
        std::iter::from_fn(move || {
            let at = from + term.substring.as_ref()?.find(&self.text.as_bytes()[from..])?;
            let rank = self.spans.partition_point(|&(_, end)| end as usize <= at);
            from = self.spans[rank].1 as usize;
            self.iter_from(rank).next()
        })
    }

    fn iter_from(&self, rank: usize) -> impl Iterator<Item = (&str, &T)> {
        self.spans[rank..].iter().map(|&span| self.word(span)).zip(&self.values[rank..])
    }

    fn word(&self, (start, end): (u32, u32)) -> &str {
        &self.text[start as usize..end as usize]
    }
}
