use std::path::PathBuf;

use cartographer_server::operator;

use crate::Stop;
use crate::options::KbOptions;
use crate::terminal::{self, Bar};

/// Make a KB of a backup, in a folder that is empty or missing
#[derive(clap::Args)]
pub struct Args {
    /// The archive that `backup` wrote
    #[arg(value_name = "FILE")]
    archive: PathBuf,
    #[command(flatten)]
    kb: KbOptions,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<(), Stop> {
    let done = operator::restore(&args.kb.settings()?, &args.archive, &Bar::new())?;
    let mut lines = vec![format!("restored {} records, and the files from them", done.head.seq)];
    lines.push(match done.log_id {
        Some(id) => format!("the log is a fork, with the id {id}"),
        None => "the log's key is not here: unless you bring it, the next start records a break"
            .to_owned(),
    });
    lines.extend(done.notes.iter().map(|note| format!("note: {note}")));
    Ok(terminal::report(args.json, &done, lines)?)
}
