//! `concept_patch`: replacements in a body, and changes to single frontmatter keys.

use std::ops::Range;

use cartographer_schemas::limits::EDITS_MAX;
use cartographer_schemas::tools::pages::{ConceptPatch, Edits, Written};
use cartographer_schemas::{Code, Failure};

use super::pages::reject_new_frontmatter;
use super::precondition;
use super::store::Revised;
use crate::queries::read::require_section;
use crate::text::{self, Document, Edit};
use crate::wiki::{Draft, File};

/// Patches a concept.
pub fn patch(draft: &mut Draft, args: &ConceptPatch) -> Result<Written, Failure> {
    compose(draft, args)?.store(draft, &args.id)
}

/// The page as it would be after the patch.
pub(super) fn compose(draft: &Draft, args: &ConceptPatch) -> Result<Revised, Failure> {
    let edits = edit_list(&args.edits)?;
    let set = args.frontmatter.clone().unwrap_or_default();
    let changes_frontmatter = !set.is_empty() || !args.unset.is_empty();
    if edits.is_empty() && !changes_frontmatter {
        let action = "Send old_string and new_string, or edits, or frontmatter.";
        return Err(Failure::invalid("there is nothing to patch", action));
    }
    let old = draft.require_editable(&args.id)?;
    let old_text = draft.text(old)?;
    let within = checked_range(draft, old, &old_text, args)?;
    let (mut file, replacements) = match &edits[..] {
        [] => (old_text.clone(), 0),
        edits => text::apply_edits(&old_text, within.clone(), edits)?,
    };
    // An edit that takes a section's last line end must not swallow the next heading.
    let end = file.len() - (old_text.len() - within.end);
    if end < file.len() && !file[..end].ends_with('\n') {
        file.insert_str(end, if old_text[..within.end].ends_with("\r\n") { "\r\n" } else { "\n" });
    }
    // Split at the old place: a block that the edits put at the top must not pass for the page's own.
    let body_start = Document::parse(&old_text).body_span().start;
    reject_new_frontmatter(&old_text[body_start..], file.get(body_start..).unwrap_or_default())?;
    if changes_frontmatter {
        file = Document::parse(&file).merge_frontmatter(&set, &args.unset)?;
    }
    Ok(Revised { replacements: Some(replacements), ..Revised::new(Some(old), file)? })
}

/// Checks `if_match`, and gives the part of the file that the edits apply to.
fn checked_range(
    draft: &Draft,
    old: &File,
    file: &str,
    args: &ConceptPatch,
) -> Result<Range<usize>, Failure> {
    let body = Document::parse(file).body_span();
    let whole_page = precondition::check(draft, old, &args.if_match);
    let Some(name) = &args.section else { return whole_page.map(|()| body) };
    let section = require_section(&file[body.clone()], name)?;
    let section = body.start + section.start..body.start + section.end;
    let section_hash = text::section_hash(file[section.clone()].trim());
    // A section's hash says nothing about the frontmatter.
    let covers_patch =
        args.frontmatter.as_ref().is_none_or(|it| it.is_empty()) && args.unset.is_empty();
    if !(covers_patch && precondition::matches(&args.if_match, section_hash)) {
        whole_page.map_err(|stale| stale.with("current_section_hash", section_hash))?;
    }
    Ok(section)
}

/// The replacements that the edit arguments stand for; none if they are all absent.
pub(super) fn edit_list(args: &Edits) -> Result<Vec<Edit<'_>>, Failure> {
    if args.edits.len() > EDITS_MAX {
        let message = format!("a patch holds {EDITS_MAX} edits at most, not {}", args.edits.len());
        return Err(Failure::new(Code::TooLarge, message, "Split it up, or use replace_all.")
            .with("limit", EDITS_MAX));
    }
    let new = args.new_string.as_deref();
    match (args.old_string.as_deref(), new) {
        (Some(_), _) if !args.edits.is_empty() => Err(Failure::invalid(
            "both `old_string` and `edits` were given",
            "Put every replacement in `edits`.",
        )),
        (Some(old), Some(new)) => Ok(vec![Edit { old, new, replace_all: args.replace_all }]),
        (Some(_), None) => Err(Failure::invalid(
            "`new_string` is missing",
            "Send it; an empty one deletes the match.",
        )),
        (None, _) if args.replace_all || new.is_some_and(|new| !new.is_empty()) => Err(
            Failure::invalid("`old_string` is missing or empty", "Send the exact text to replace."),
        ),
        (None, _) => Ok(args
            .edits
            .iter()
            .map(|edit| Edit {
                old: &edit.old_string,
                new: &edit.new_string,
                replace_all: edit.replace_all,
            })
            .collect()),
    }
}
