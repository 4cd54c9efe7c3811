use std::path::PathBuf;

use cartographer_server::operator;

use crate::Stop;
use crate::options::KbOptions;
use crate::terminal::{self, Bar};

/// Archive the log and the git history; the KB may be live
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kb: KbOptions,
    /// The archive to write, a gzipped tar file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<(), Stop> {
    let done = operator::backup(&args.kb.settings()?, &args.out, &Bar::new())?;
    let git = if done.git { " and the git history" } else { "" };
    let lines = [
        format!("backed up {} records{git} to {}", done.head.seq, args.out.display()),
        format!("left out: {}", done.left_out.join("; ")),
    ];
    Ok(terminal::report(args.json, &done, lines)?)
}
