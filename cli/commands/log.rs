use std::io::Write;
use std::time::Duration;

use cartographer_engine::log::{Log, Record};
use cartographer_engine::queries::filter::Filter;
use cartographer_engine::queries::operations;
use cartographer_engine::queries::past::ScannedPast;
use cartographer_engine::wiki::time::When;
use cartographer_schemas::ids::Seq;
use cartographer_server::operator;
use serde_json::json;

use crate::filters::FilterOptions;
use crate::options::KbOptions;
use crate::{Stop, operation, terminal};

const POLL_DELAY: Duration = Duration::from_millis(250);
/// How many past operations `--follow` starts with, unless it is told.
const FOLLOW_BACKLOG: usize = 10;
const LISTED_ITEMS_MAX: usize = 4;

/// Show the calls and outside changes, newest first
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kb: KbOptions,
    /// Show what each write changed
    #[arg(long, short = 'p')]
    diff: bool,
    /// Show the latest, oldest first, then each new one as it comes
    #[arg(long, short = 'f')]
    follow: bool,
    /// Show at most this many past ones
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<usize>,
    /// Print a line of JSON for each
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: FilterOptions,
}

pub fn run(args: Args) -> Result<(), Stop> {
    let settings = args.kb.settings()?;
    let mut log = operator::read_log(&settings)?;
    let filter = args.filters.filter(&log)?;
    let mut past = args.diff.then(|| ScannedPast::read(&log, Seq::MAX)).transpose()?;
    let mut out = terminal::stdout();
    let backlog = if args.follow && filter.since.is_none() { FOLLOW_BACKLOG } else { usize::MAX };
    let mut records = matching(&log, &filter, 1)?.rev().take(args.limit.unwrap_or(backlog));
    if !args.follow {
        records.try_for_each(|record| print(&mut out, &record?, past.as_ref(), args.json))?;
        return Ok(out.flush()?);
    }
    let mut next = records.try_fold(log.synced() + 1, |_, record| record.map(|it| it.seq()))?;
    loop {
        for record in matching(&log, &filter, next)? {
            print(&mut out, &record?, past.as_ref(), args.json)?;
        }
        out.flush()?;
        next = log.synced() + 1;
        while log.synced() < next {
            std::thread::sleep(POLL_DELAY);
            log = operator::read_log(&settings)?;
        }
        past.iter_mut().try_for_each(|past| past.extend(&log, next..=Seq::MAX))?;
    }
}

/// The records from `first` on that pass the filter, oldest first.
fn matching<'a>(
    log: &Log,
    filter: &'a Filter,
    first: Seq,
) -> Result<impl DoubleEndedIterator<Item = Result<Record, Stop>> + use<'a>, Stop> {
    let seq = |point| if let Some(When::Seq(seq)) = point { Some(seq) } else { None };
    let seqs = seq(filter.since).unwrap_or(0).max(first)..=seq(filter.until).unwrap_or(Seq::MAX);
    Ok(log.records_in(seqs)?.filter_map(|record| {
        let passed = record.and_then(|it| Ok(filter.matches(&it)?.then_some(it)));
        passed.map_err(Stop::from).transpose()
    }))
}

fn print(
    out: &mut impl Write,
    record: &Record,
    past: Option<&ScannedPast>,
    is_json: bool,
) -> Result<(), Stop> {
    let Some(described) = operations::describe(record)? else { return Ok(()) };
    let past = past.filter(|_| record.has_effects());
    let diff = past.map(|past| operation::diff_of(past, record)).transpose()?;
    if is_json {
        let mut line = json!(described);
        diff.into_iter().for_each(|diff| line["diff"] = diff.into());
        return Ok(terminal::print_json(out, &line)?);
    }
    operation::print_headline(out, &described)?;
    operation::print_details(out, &described, LISTED_ITEMS_MAX)?;
    Ok(diff.map_or(Ok(()), |diff| operation::print_diff(out, &format!("\n{diff}\n")))?)
}
