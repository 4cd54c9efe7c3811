//! The operation history.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::Seq;
use crate::is_default;

/// Selects operations. Every filter that is given must hold, and both ends of the time count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filters {
    /// Seq, time or age (3d)
    #[serde(skip_serializing_if = "is_default")]
    pub since: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub until: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub principal: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub client: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub connection: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub flight: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    /// The id of a page that was named, read or changed.
    #[serde(skip_serializing_if = "is_default")]
    pub concept: Option<String>,
    /// An outcome, or a failure's code.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<String>,
    /// Leaves out the tools that only read.
    #[serde(skip_serializing_if = "is_default")]
    pub writes: bool,
}

/// One call, or one change that came from outside.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Operation {
    /// Its completion's sequence number, which is the `seq` that a write returns.
    pub seq: Seq,
    /// Its attempt's sequence number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Seq>,
    /// When it completed, in RFC 3339.
    pub at: String,
    /// Who made it; `external` for a change from outside.
    pub principal: String,
    /// The OS user of a local caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The client's name for itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// The connection that it came on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    /// The flight that it ran under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flight: Option<String>,
    /// How it arrived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    /// The tool, or the cause of a change from outside: `init`, `adoption`, `edit` or `pull`.
    pub tool: String,
    /// Whether the tool never changes the KB.
    pub read_only: bool,
    /// How it ended.
    pub outcome: String,
    /// A failure's code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// Microseconds from its attempt to its decision.
    pub duration_us: u64,
    /// Its identifier arguments.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, String>,
    /// The files that it changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The versions that a read returned.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<VersionRead>,
    /// The ids that a search returned.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hits: Vec<String>,
    /// The writes that it undid.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reverted: Vec<Seq>,
    /// How many items were cut from these lists; `cartographer show` has them all.
    #[serde(skip_serializing_if = "is_default")]
    pub omitted: usize,
    /// A write's reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// One version of a file that a caller was given.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VersionRead {
    /// The file.
    pub path: String,
    /// The write that made this version.
    pub seq: Seq,
}
