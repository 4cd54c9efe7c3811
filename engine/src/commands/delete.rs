//! `concept_delete`.

use cartographer_schemas::tools::Text;
use cartographer_schemas::tools::pages::ConceptDelete;
use cartographer_schemas::{Code, Failure};

use super::precondition;
use crate::wiki::Draft;

/// How many of the files in the way a refusal names.
pub(super) const NAMED_FILES_MAX: usize = 10;

/// Deletes a concept. Its satellites stay.
pub fn delete(draft: &mut Draft, args: &ConceptDelete) -> Result<Text, Failure> {
    let file = draft.require_concept(&args.id)?.clone();
    if let Some(if_match) = &args.if_match {
        precondition::check(draft, &file, if_match)?;
    }
    let assets: Vec<_> = draft.assets_of(&file).cloned().collect();
    if !assets.is_empty() && !args.force {
        let names: Vec<_> = assets.iter().take(NAMED_FILES_MAX).map(|asset| asset.id()).collect();
        let message = format!("{} has {} asset(s): {}", file.id(), assets.len(), names.join(", "));
        return Err(Failure::new(Code::NotEmpty, message, "Send force: true to delete them too.")
            .with("assets", names));
    }
    assets.iter().chain([&file]).for_each(|file| draft.remove(file.path()));
    Ok(Text(format!("deleted {}\nBacklinks to it were not updated; `lint` finds them.", file.id())))
}
