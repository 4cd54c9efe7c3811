//! An immutable tantivy segment, held in memory, with the lists that make it quick to query.

mod build;
mod file;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tantivy::directory::RamDirectory;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::{BlockSegmentPostings, TermInfo};
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Index, IndexSettings, InvertedIndexReader, SegmentReader};

pub(super) use self::file::{load_all, save_only};
use super::SearchError;
use super::document::{PerZone, Zone};
use super::lexicon::Lexicon;
use super::terms::{Likeness, Term};

const TOKENIZER: &str = "cartographer";

pub(super) struct Segment {
    catalog: Catalog,
    source: tantivy::Segment,
    directory: RamDirectory,
    zones: Vec<(Arc<InvertedIndexReader>, FieldNormReader)>,
}

/// What is stored beside tantivy's files.
#[derive(Serialize, Deserialize)]
struct Catalog {
    /// The id and stamp of each page. Its rank is its document number.
    pages: Lexicon<u64>,
    /// The words of each zone. Scanning these is far quicker than walking tantivy's dictionary.
    words: PerZone<Lexicon<Postings>>,
}

/// Where a word's postings lie.
#[derive(Serialize, Deserialize)]
struct Postings {
    pages: u32,
    start: u32,
    bytes: u32,
}

impl Segment {
    fn open(
        catalog: Catalog,
        source: tantivy::Segment,
        directory: RamDirectory,
    ) -> Result<Self, SearchError> {
        let reader = SegmentReader::open(&source)?;
        let open_zone =
            |field| Ok((reader.inverted_index(field)?, reader.get_fieldnorms_reader(field)?));
        let zones =
            Zone::ALL.map(field).into_iter().map(open_zone).collect::<tantivy::Result<_>>()?;
        Ok(Self { catalog, source, directory, zones })
    }

    pub fn page_count(&self) -> usize {
        self.catalog.pages.len()
    }

    /// The id and stamp of each page, by document number.
    pub fn pages(&self) -> impl Iterator<Item = (&str, u64)> {
        self.catalog.pages.iter().map(|(id, &stamp)| (id, stamp))
    }

    /// The document number of the page `id`.
    pub fn find(&self, id: &str) -> Option<usize> {
        self.catalog.pages.get(id).map(|(document, _)| document)
    }

    /// The number of tokens in `zone` of each page, rounded.
    pub fn lengths(&self, zone: Zone) -> impl Iterator<Item = u32> {
        let (_, lengths) = &self.zones[zone as usize];
        (0..lengths.num_docs()).map(|document| lengths.fieldnorm(document))
    }

    /// Passes blocks of document numbers and counts to `sink`, for each token that matches `term`.
    pub fn matches(
        &self,
        zone: Zone,
        term: &Term,
        mut sink: impl FnMut(Likeness, &[u32], &[u32]),
    ) -> Result<(), SearchError> {
        let (index, _) = &self.zones[zone as usize];
        let exact = index.terms().get(&term.text)?.map(|info| (Likeness::Exact, info));
        let resembling = self.catalog.words[zone as usize].resembling(term);
        let resembling = resembling.into_iter().map(|(likeness, at)| (likeness, at.term_info()));

        // Opening a reader costs more than reading a rare word's postings, so one is reused.
        let mut reader: Option<BlockSegmentPostings> = None;
        for (likeness, info) in exact.into_iter().chain(resembling) {
            let blocks = match &mut reader {
                Some(blocks) => {
                    index.reset_block_postings_from_terminfo(&info, blocks)?;
                    blocks
                }
                None => reader.insert(index.read_block_postings_from_terminfo(&info, RECORDED)?),
            };
            while !blocks.docs().is_empty() {
                sink(likeness, blocks.docs(), blocks.freqs());
                blocks.advance();
            }
        }
        Ok(())
    }
}

impl Postings {
    fn new(info: &TermInfo) -> Self {
        let range = &info.postings_range;
        Self { pages: info.doc_freq, start: range.start as u32, bytes: range.len() as u32 }
    }

    fn term_info(&self) -> TermInfo {
        let postings_range = self.start as usize..(self.start + self.bytes) as usize;
        TermInfo { doc_freq: self.pages, postings_range, positions_range: 0..0 }
    }
}

/// Joints and pairs do the work of positions, at a fraction of their size.
const RECORDED: IndexRecordOption = IndexRecordOption::WithFreqs;

fn field(zone: Zone) -> Field {
    Field::from_field_id(zone as u32)
}

fn empty_index(directory: &RamDirectory) -> tantivy::Result<Index> {
    let indexing = TextFieldIndexing::default().set_tokenizer(TOKENIZER).set_index_option(RECORDED);
    let mut schema = Schema::builder();
    let names: PerZone<&str> = ["text", "title", "tags"];
    for name in names {
        schema.add_text_field(name, TextOptions::default().set_indexing_options(indexing.clone()));
    }
    let settings =
        IndexSettings { docstore_compress_dedicated_thread: false, ..Default::default() };
    Index::create(directory.clone(), schema.build(), settings)
}
