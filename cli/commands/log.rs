use std::io::{self, Write};

use cartographer_engine::queries::operations;
use cartographer_schemas::tools::history::Operation;
use cartographer_server::operator;

use crate::Stop;
use crate::filters::FilterOptions;
use crate::options::KbOptions;
use crate::terminal::{self, BOLD, DIM, GREEN, RED, YELLOW};

/// Show the calls and outside changes, newest first
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kb: KbOptions,
    /// Show at most this many
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<usize>,
    /// Print a line of JSON for each
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: FilterOptions,
}

pub fn run(args: Args) -> Result<(), Stop> {
    let log = operator::read_log(&args.kb.settings()?)?;
    let filter = args.filters.filter(&log)?;
    let operations = log
        .records_backwards()?
        .filter(|record| !matches!(record.as_ref().map(|it| filter.matches(it)), Ok(Ok(false))))
        .filter_map(|record| record.and_then(|it| operations::describe(&it)).transpose());
    let mut out = terminal::stdout();
    for operation in operations.take(args.limit.unwrap_or(usize::MAX)) {
        if args.json {
            terminal::print_json(&mut out, &operation?)
        } else {
            print(&mut out, &operation?)
        }?;
    }
    Ok(out.flush()?)
}

fn print(out: &mut impl Write, operation: &Operation) -> io::Result<()> {
    let Operation { seq, at, tool, outcome, .. } = operation;
    let time = at.get(..19).unwrap_or(at).replace('T', " ");
    let who = [Some(&operation.principal), operation.client.as_ref()]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<_>>();
    let what = [tool].into_iter().chain(operation.resources.values()).cloned().collect::<Vec<_>>();
    let (who, what) = (who.join("/"), what.join(" "));
    let (who, what) = (terminal::line(&who), terminal::line(&what));
    let (colour, end) = (
        if outcome == "success" { GREEN } else { RED },
        operation.code.as_ref().unwrap_or(outcome),
    );
    writeln!(
        out,
        "{YELLOW}{seq:>6}{YELLOW:#}  {DIM}{time}Z{DIM:#}  {who}  {BOLD}{what}{BOLD:#}  {colour}{end}{colour:#}"
    )?;
    operation
        .reason
        .iter()
        .try_for_each(|reason| writeln!(out, "        {}", terminal::line(reason)))
}
