use std::io::{self, Write};

use cartographer_schemas::ids::PublicKey;
use cartographer_server::operator::{self, Verdict, VerifyOptions};

use crate::Stop;
use crate::options::KbOptions;
use crate::terminal::{self, Bar, GREEN, RED, YELLOW};

/// Check the log's chain and signatures; the log may be live
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kb: KbOptions,
    /// Trust only this key, and those that it endorsed; may be repeated
    #[arg(long, value_name = "HEX")]
    public_key: Vec<PublicKey>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<(), Stop> {
    let options = VerifyOptions { public_keys: args.public_key };
    let verdict = operator::verify(&args.kb.settings()?, &options, &Bar::new())?;
    let mut out = terminal::stdout();
    let printed = if args.json {
        terminal::print_json(&mut out, &verdict)
    } else {
        print(&mut out, &verdict)
    };
    let printed = printed.and(out.flush());
    // A reader that leaves early must not turn a failed check into a success.
    if verdict.ok { Ok(printed?) } else { Err(Stop::Reported) }
}

fn print(out: &mut impl Write, verdict: &Verdict) -> io::Result<()> {
    writeln!(out, "records: {}", verdict.records)?;
    if let Some((head, key)) = verdict.head.zip(verdict.public_key) {
        writeln!(out, "log:     {}\nhead:    {}\nkey:     {key}", head.log_id, head.hash)?;
    }
    verdict.notes.iter().try_for_each(|note| {
        writeln!(out, "{YELLOW}note:{YELLOW:#}    {}", terminal::line(note))
    })?;
    verdict.problems.iter().try_for_each(|problem| {
        writeln!(out, "{RED}problem:{RED:#} {}", terminal::line(problem))
    })?;
    if verdict.ok {
        writeln!(out, "{GREEN}audit: chain verified{GREEN:#}")
    } else {
        writeln!(out, "{RED}audit: FAILED{RED:#}")
    }
}
