//! Checks on the wiki, and its state.

use cartographer_engine::access::Class;
use cartographer_schemas::tools::NoArguments;

use crate::tools::Tool;

pub fn tools() -> Vec<Tool> {
    vec![Tool::read(
        "kb_status",
        Class::WholeKb,
        "Counts by type and status, and the health of the log, git and indexes.",
        |call, NoArguments {}| Ok(call.kb.status(&call.wiki, call.now)),
    )]
}
