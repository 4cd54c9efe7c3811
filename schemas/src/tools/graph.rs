//! Walking the links between pages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Cut;

/// Arguments of `graph_neighbors`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct GraphNeighbors {
    pub id: String,
    /// Default 1
    pub depth: Option<usize>,
    pub direction: Option<Direction>,
    #[serde(default)]
    pub offset: usize,
}

/// Which way links are followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// To the pages that it links to.
    #[default]
    Out,
    /// To the pages that link to it.
    In,
    /// Either way.
    Both,
}

/// What `graph_neighbors` returns.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Neighborhood {
    /// Where the walk started.
    pub id: String,
    /// How far it went at most.
    pub depth: usize,
    /// Which way.
    pub direction: Direction,
    /// How many neighbors this result holds.
    pub count: usize,
    /// By id, without the start. A page that is linked to but missing is among them.
    pub neighbors: Vec<Neighbor>,
    /// How to go on.
    #[serde(flatten)]
    pub cut: Option<Cut>,
}

/// A page that the walk reached.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Neighbor {
    /// Its id.
    pub id: String,
    /// The fewest links between it and the start.
    pub distance: usize,
}
