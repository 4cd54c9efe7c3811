//! The files in an expanded concept's folder.

use cartographer_engine::access::Class;
use cartographer_engine::commands::assets::{delete, write};
use cartographer_engine::queries::assets::{Slot, list};
use cartographer_engine::wiki::Wiki;
use cartographer_schemas::Failure;
use cartographer_schemas::limits::ASSET_BYTES_MAX;
use cartographer_schemas::tools::assets::{AssetContent, AssetDelete, AssetRead};
use serde_json::Value;

use crate::kb::Kb;
use crate::tools::{Reading, Tool};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::read(
            "asset_read",
            Class::ExactConcept,
            format!("Read a file of an expanded concept, up to {ASSET_BYTES_MAX} bytes."),
            read,
        ),
        Tool::read(
            "asset_list",
            Class::ExactConcept,
            "List an expanded concept's non-Markdown files.",
            |call, args| list(&call.wiki, &args),
        )
        .scanning(owner_folder),
        Tool::write(
            "asset_write",
            Class::ExactConcept,
            format!(
                "Store a non-Markdown file in an expanded concept, up to {ASSET_BYTES_MAX} bytes."
            ),
            |call, args| write(&mut call.draft, args),
        ),
        Tool::write(
            "asset_delete",
            Class::ExactConcept,
            "Delete a file of an expanded concept.",
            |call, args: AssetDelete| {
                kept_slot(call.kb, &call.draft, &args.concept_id, &args.path)?;
                delete(&mut call.draft, &args)
            },
        )
        .advanced(),
    ]
}

fn read(call: &mut Reading, args: AssetRead) -> Result<AssetContent, Failure> {
    let wiki = call.wiki.clone();
    let slot = kept_slot(call.kb, &wiki, &args.concept_id, &args.path)?;
    let file = slot.require()?;
    call.note(file);
    slot.read(file, args.encoding.unwrap_or_default())
}

/// A file that is there but not kept is refused for that reason, rather than as missing.
fn kept_slot<'a>(kb: &Kb, wiki: &'a Wiki, id: &str, path: &'a str) -> Result<Slot<'a>, Failure> {
    let slot = Slot::new(wiki, id, path)?;
    kb.tree().check_kept(&slot.full_path())?;
    Ok(slot)
}

fn owner_folder(wiki: &Wiki, arguments: &Value) -> Option<String> {
    let owner = wiki.find(arguments["concept_id"].as_str()?)?;
    owner.is_expanded().then(|| owner.folder().to_owned())
}
