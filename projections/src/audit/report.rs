//! What verifying an audit JSONL found.

use serde::Serialize;
use serde_json::value::RawValue;

/// The counts of a chain that verified. The fields are in the export's order.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Deleted segments, each bridged by its checkpoint.
    pub checkpoint_only: u64,
    /// The lines as written, if they were asked for.
    pub events: Vec<Box<RawValue>>,
    /// Attempts without a completion.
    pub incomplete: u64,
    /// Segments that are still in the archive.
    pub retained: u64,
    /// How many of the lines have no signature.
    pub unsigned: u64,
    /// The lines, and one for each deleted segment.
    pub valid: u64,
    /// Whether there was a key to check signatures with.
    #[serde(skip)]
    pub signatures_checked: bool,
}

impl Report {
    /// The text of `audit verify`, ending in a newline.
    pub fn summary(&self) -> String {
        let Self { checkpoint_only, incomplete, retained, unsigned, valid, .. } = self;
        let caveat = if self.signatures_checked {
            ""
        } else {
            "audit: signatures were not checked; pass --public-key to check them\n"
        };
        format!(
            "valid:           {valid}\n\
             unsigned:        {unsigned}\n\
             incomplete:      {incomplete}\n\
             segments:        {retained} retained, {checkpoint_only} checkpoint-only\n\
             corrupt:         0\n\
             {caveat}\
             audit: chain verified\n"
        )
    }

    /// The JSON of `audit export`, ending in a newline.
    pub fn export(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has string keys") + "\n"
    }
}
