//! Pages that replace or contradict each other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Cut;

/// Arguments of `supersede`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Supersede {
    pub source_id: String,
    pub target_id: String,
    /// Why; kept in the page
    pub reason: Option<String>,
}

/// Arguments of `conflict_resolve`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ConflictResolve {
    pub contradiction_id: String,
    /// What was decided
    pub resolution: String,
    /// Why; kept in the page
    pub reason: Option<String>,
}

/// Arguments of `contradiction_report`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContradictionReport {
    /// An id prefix
    pub scope: String,
    /// Default open; * for all
    pub status: Option<String>,
    pub offset: usize,
}

/// Arguments of `commit_gate`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct CommitGate {
    pub changed_ids: Vec<String>,
    #[serde(default)]
    pub offset: usize,
}

/// What `commit_gate` returns.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Verdict {
    /// Whether nothing blocks.
    pub pass: bool,
    /// By path.
    pub blockers: Vec<Blocker>,
    /// Set when there are more.
    #[serde(flatten)]
    pub cut: Option<Cut>,
}

/// An open contradiction that involves a changed concept.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Blocker {
    /// The contradiction's file, from the concept root.
    pub path: String,
    /// The ids that it involves.
    pub involves: Vec<String>,
    /// Its `contradiction_kind`.
    pub kind: String,
    /// Its `reason`.
    pub reason: String,
}
