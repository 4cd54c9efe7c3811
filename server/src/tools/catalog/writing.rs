//! Writing maps and pages.

use cartographer_engine::access::Class;
use cartographer_engine::commands::{batch, delete, maps, pages, patch};
use cartographer_schemas::limits::{
    BATCH_BYTES_MAX, BATCH_OPERATIONS_MAX, EDITS_MAX, FRONTMATTER_BYTES_MAX, PAGE_BYTES_MAX,
};

use crate::tools::Tool;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "map_create",
            Class::WholeKb,
            "Create a map or journal. Strict concept_types gate writes; the other contracts are for lint.",
            |call, args| maps::create(&mut call.draft, &args),
        ),
        Tool::write(
            "concept_write",
            Class::ExactConcept,
            format!(
                "Create a page, or update it with if_match (an omitted input is kept). Limits: page {PAGE_BYTES_MAX} bytes, frontmatter {FRONTMATTER_BYTES_MAX}."
            ),
            |call, args| pages::write(&mut call.draft, &args),
        ),
        Tool::write(
            "concept_patch",
            Class::ExactConcept,
            format!(
                "Replace exact text in the body (one pair, or up to {EDITS_MAX} edits) and/or set frontmatter keys."
            ),
            |call, args| patch::patch(&mut call.draft, &args),
        ),
        Tool::write(
            "concept_batch",
            Class::MultiConceptBatch,
            format!(
                "Change up to {BATCH_OPERATIONS_MAX} distinct pages, {BATCH_BYTES_MAX} bytes in all, as one commit: all or nothing."
            ),
            |call, args| batch::batch(&mut call.draft, args),
        ),
        Tool::write(
            "concept_delete",
            Class::ExactConcept,
            "Delete a page. Links to it are left as they are.",
            |call, args| delete::delete(&mut call.draft, &args),
        ),
    ]
}
