//! Checks on the wiki, and its state.

use cartographer_engine::access::Class;
use cartographer_engine::commands;
use cartographer_engine::queries::claims;
use cartographer_engine::queries::report::ITEMS_MAX;
use cartographer_schemas::tools::NoArguments;

use crate::tools::Tool;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::read(
            "kb_status",
            Class::WholeKb,
            "Counts by type and status, and the health of the log, git and indexes.",
            |call, NoArguments {}| Ok(call.kb.status(&call.wiki, call.now)),
        ),
        Tool::read(
            "commit_gate",
            Class::WholeKb,
            format!(
                "Fail if an open Contradiction involves a changed id. Lists up to {ITEMS_MAX}."
            ),
            |call, args| claims::gate(&call.wiki, &args),
        )
        .needing_write_access()
        .advanced(),
        Tool::read(
            "contradiction_report",
            Class::Collection,
            format!("List Contradiction pages by status, {ITEMS_MAX} at a time."),
            |call, args| Ok(claims::report(&call.wiki, &args)),
        )
        .needing_write_access()
        .advanced(),
        Tool::write("conflict_resolve", Class::WholeKb, "Close a Contradiction.", |call, args| {
            commands::claims::resolve(&mut call.draft, &args)
        })
        .advanced(),
    ]
}
