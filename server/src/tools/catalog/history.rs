//! Seeing the past, and undoing it.

use cartographer_engine::access::Class;
use cartographer_engine::commands::revert;
use cartographer_engine::queries::filter::{Facet, Filter};
use cartographer_engine::queries::past::{Mark, Past};
use cartographer_engine::queries::{as_of, changes, history, list, operations, read};
use cartographer_engine::wiki::Draft;
use cartographer_engine::wiki::time::When;
use cartographer_projections::history::History;
use cartographer_schemas::event::Outcome;
use cartographer_schemas::ids::Seq;
use cartographer_schemas::limits::READ_BYTES_MAX;
use cartographer_schemas::tools::Cut;
use cartographer_schemas::tools::history::{
    ChangesSince, Digest, Filters, OpLog, OpRevert, Operation, Operations, Reverted,
};
use cartographer_schemas::tools::reading::{ConceptList, ConceptListing, ConceptRead, ConceptView};
use cartographer_schemas::{Code, Failure};

use crate::tools::{Reading, Tool, Writing};

const DEFAULT_LIMIT: usize = 50;
const LIMIT_MAX: usize = 500;
/// Sequence numbers in each list of a revert's result.
const LISTED_SEQS_MAX: usize = 1000;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::read(
            "changes_since",
            Class::Collection,
            format!("Which pages changed lately, and by whom. Limit up to {}.", changes::LIMIT_MAX),
            changes_since,
        ),
        Tool::read(
            "concept_history",
            Class::ExactConcept,
            "Who changed a page, when and why, across moves and deletes.",
            |call, args| {
                call.kb.history(&call.wiki, |past| history::concept(past, &call.wiki, &args))
            },
        ),
        Tool::read(
            "op_log",
            Class::Collection,
            "List calls and outside changes, newest first.",
            op_log,
        ),
        Tool::write(
            "op_revert",
            Class::MultiConceptBatch,
            "Undo writes, by seqs or filters, keeping later edits: all or nothing.",
            op_revert,
        ),
    ]
}

/// `concept_read` with `at`.
pub fn read_at(call: &mut Reading, args: &ConceptRead, at: &str) -> Result<ConceptView, Failure> {
    let file = as_of(call, at, |past, seq| as_of::page(past, &call.wiki, &args.id, seq))?;
    call.note(&file);
    read::concept(&call.wiki, &file, args)
}

/// `concept_list` with `at`.
pub fn list_at(call: &Reading, args: &ConceptList, at: &str) -> Result<ConceptListing, Failure> {
    let then = as_of(call, at, |past, seq| {
        as_of::pages(past, &call.wiki, &args.scope, seq, past.vacated_after(seq)?)
    })?;
    list::concepts(&then, args)
}

/// Runs a query with the last record that counts at `at`.
fn as_of<T>(
    call: &Reading,
    at: &str,
    query: impl Fn(&History, Seq) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let (point, present) =
        (When::parse(at, call.now)?, call.wiki.cursor().map_or(0, |it| it.head.seq));
    call.kb.history(&call.wiki, |past| {
        let seq = match point {
            When::Seq(seq) => seq,
            When::Time(_) => past.last_at(point)?.map_or(0, |mark| mark.seq),
        };
        query(past, seq.min(present))
    })
}

fn changes_since(call: &mut Reading, args: ChangesSince) -> Result<Digest, Failure> {
    let since = When::parse(args.since.as_deref().unwrap_or(changes::DEFAULT_SINCE), call.now)?;
    let (commits, shown) = match since {
        When::Time(time) => (call.kb.prehistory(call.wiki.layout(), time)?, format!("{time:.0}")),
        When::Seq(seq) => (Default::default(), seq.to_string()),
    };
    let commits = commits.iter().filter(|it| since.compare(it.seq, it.at).is_ge());
    let digest = call.kb.history(&call.wiki, |past| {
        past.with_writes(since, |writes| {
            let writes: Vec<_> =
                writes.into_iter().chain(commits.clone().map(|it| it as _)).collect();
            changes::digest(past, &writes, &args)
        })
    })?;
    Ok(Digest { since: shown, head: call.kb.head_commit().unwrap_or_default(), ..digest })
}

fn op_log(call: &mut Reading, args: OpLog) -> Result<Operations, Failure> {
    let filter = Filter::new(&args.filters, call.wiki.layout(), call.now)?;
    let limit = args.limit.unwrap_or(DEFAULT_LIMIT).min(LIMIT_MAX);
    let (total, marks) = call.kb.whole_history(|past| {
        let selection = past.select(&filter)?;
        Ok((selection.count(), selection.marks(args.offset, limit)?))
    })?;
    let (mut results, mut bytes) = (Vec::new(), 0);
    for mark in marks {
        let Some(mut operation) = operations::describe(&call.kb.log().record_at(mark.position)?)?
        else {
            continue;
        };
        bytes += operations::shorten(&mut operation);
        results.push(operation);
        if bytes >= READ_BYTES_MAX {
            break;
        }
    }
    // This very call is about to be logged, and may push the rest down by one.
    let shift =
        usize::from(filter.covers(Seq::MAX, call.now) && filter.has_terms(&own_entry(call)));
    let cut = Cut::at(args.offset.saturating_add(results.len()), total)
        .map(|cut| Cut { next_offset: cut.next_offset + shift, ..cut });
    Ok(Operations { count: results.len(), results, cut })
}

fn own_entry(call: &Reading) -> Operation {
    let by = operations::by(call.caller.clone());
    Operation {
        tool: "op_log".to_owned(),
        read_only: true,
        outcome: Outcome::Success.to_string(),
        ..by
    }
}

fn op_revert(call: &mut Writing, args: OpRevert) -> Result<Reverted, Failure> {
    if args.is_open() {
        let action =
            "Send `seqs`, or a filter such as `client` or `since`; `op_log` takes the same.";
        return Err(Failure::invalid("nothing says which writes to undo", action));
    }
    let (base, now) = (call.draft.base().clone(), call.draft.now());
    let filter = Filter::new(&Filters { writes: true, ..args.filters }, base.layout(), now)?;
    let undone = call.kb.history(&base, |past| {
        let writes = writes_to_undo(past, &args.seqs, &filter)?;
        let mut reverts = Filter::default();
        reverts.since = writes.iter().map(|it| it.seq).min().map(When::Seq);
        reverts.terms.push((Facet::Reverts, "".into()));
        call.draft = Draft::new(base.clone(), now);
        revert::revert(
            &mut call.draft,
            past,
            &writes,
            &past.select(&reverts)?.marks(0, usize::MAX)?,
        )
    })?;
    let listed = |seqs: &[Seq]| seqs.iter().copied().take(LISTED_SEQS_MAX).collect();
    let result = Reverted {
        count: undone.now.len(),
        files_changed: call.draft.files_changed_since(&base).count(),
        reverted: listed(&undone.now),
        already_undone: listed(&undone.earlier),
        truncated: undone.now.len().max(undone.earlier.len()) > LISTED_SEQS_MAX,
    };
    call.reverted = undone.now;
    Ok(result)
}

/// The writes that pass the filter: among `seqs`, or among all if there are none.
fn writes_to_undo(past: &History, seqs: &[Seq], filter: &Filter) -> Result<Vec<Mark>, Failure> {
    let missing = |message: String| {
        Failure::new(Code::NotFound, message, "Find writes with `op_log` and writes: true.")
    };
    let record = |mark: Mark| past.log().record_at(mark.position);
    let mut writes = Vec::new();
    for &seq in seqs {
        match past.last_at(When::Seq(seq))?.filter(|it| it.seq == seq).map(record).transpose()? {
            Some(write) if revert::is_revertible(&write)? => {
                writes.extend(filter.matches(&write)?.then(|| Mark::of(&write)));
            }
            _ => return Err(missing(format!("record {seq} is not a write that can be undone"))),
        }
    }
    if seqs.is_empty() {
        for mark in past.select(filter)?.marks(0, usize::MAX)? {
            writes.extend(revert::is_revertible(&record(mark)?)?.then_some(mark));
        }
    }
    if writes.is_empty() {
        Err(missing("no write matches these filters".to_owned()))
    } else {
        Ok(writes)
    }
}
