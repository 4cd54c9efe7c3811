use cartographer_server::operator;

use crate::Stop;
use crate::options::KbOptions;
use crate::terminal::{self, Bar};

/// Print the log's signed head as JSON, to keep elsewhere for `audit verify --checkpoint`
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kb: KbOptions,
    /// Print it on one line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<(), Stop> {
    let head = operator::checkpoint(&args.kb.settings()?, &Bar::new())?;
    let pretty = format!("{:#}", serde_json::json!(head));
    Ok(terminal::report(args.json, &head, pretty.lines().map(str::to_owned))?)
}
