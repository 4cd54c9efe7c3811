//! A folder's `index.md`, and the search index.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Cut;
use super::pages::Edits;
use super::reading::OutlineEntry;
use crate::ids::Hash;

/// Arguments of `index_get`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IndexGet {
    /// Default: the root
    pub path: String,
    /// For index_patch
    pub with_hash: bool,
    pub outline: bool,
    pub full: bool,
    pub offset: usize,
}

/// What `index_get` returns in place of the bare text: with `with_hash`, or for an outline.
#[derive(Debug, Serialize, JsonSchema)]
pub struct IndexView {
    /// The folder; empty for the root.
    pub path: String,
    /// The `if_match` for a patch.
    pub content_hash: Hash,
    /// The exact file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// The headings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outline: Option<Vec<OutlineEntry>>,
    /// The file's size, beside an outline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_bytes: Option<usize>,
    /// Why an outline came in place of the content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Set when the outline was cut.
    #[serde(flatten)]
    pub cut: Option<Cut>,
}

/// Arguments of `index_patch`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct IndexPatch {
    /// Default: the root
    #[serde(default)]
    pub path: String,
    pub if_match: String,
    /// The replacements, anywhere in the file.
    #[serde(flatten)]
    pub edits: Edits,
}

/// What `index_patch` returns.
#[derive(Debug, Serialize, JsonSchema)]
pub struct IndexPatched {
    /// The folder; empty for the root.
    pub path: String,
    /// The `if_match` for the next patch.
    pub content_hash: Hash,
    /// How many replacements were made.
    pub replacements: usize,
}

/// Arguments of `reindex`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reindex {
    /// Also rebuild the search index
    pub full: bool,
}

/// What `reindex` returns. Changes that the watcher had already taken in are not counted.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Reindexed {
    /// New pages.
    pub indexed: usize,
    /// Changed pages.
    pub updated: usize,
    /// Pages that are gone.
    pub removed: usize,
    /// With `full`: `rebuilt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<&'static str>,
    /// With `full`: the pages in the new index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concepts_indexed: Option<usize>,
}
