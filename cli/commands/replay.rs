use std::io::Write;

use cartographer_server::operator::{self, ProjectionName};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::Stop;
use crate::options::KbOptions;
use crate::terminal::{self, Bar};

/// Rebuild the files, git, the indexes and the audit JSONL from the log
///
/// Missing files are restored, and files that differ are set aside first. Git is rebuilt only
/// where `.git` is gone; no existing ref is moved back.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kb: KbOptions,
    /// Rebuild only this one; may be repeated
    #[arg(long, value_name = "NAME", value_parser = projection_parser())]
    projection: Vec<ProjectionName>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn projection_parser() -> impl TypedValueParser<Value = ProjectionName> {
    let find = |name: String| {
        ProjectionName::ALL.into_iter().find(|it| it.as_str() == name).ok_or("no such projection")
    };
    PossibleValuesParser::new(ProjectionName::ALL.map(ProjectionName::as_str)).try_map(find)
}

pub fn run(args: Args) -> Result<(), Stop> {
    let projections =
        if args.projection.is_empty() { &ProjectionName::ALL } else { &args.projection[..] };
    let replayed = operator::replay(&args.kb.settings()?, projections, &Bar::new())?;
    let mut out = terminal::stdout();
    if args.json {
        terminal::print_json(&mut out, &replayed)?;
        return Ok(out.flush()?);
    }
    for (path, place) in &replayed.set_aside {
        let (path, place) = (terminal::line(path), place.to_string_lossy());
        writeln!(
            out,
            "{path} differed from the log; its bytes are set aside as {}",
            terminal::line(&place)
        )?;
    }
    replayed
        .git_off
        .iter()
        .try_for_each(|why| writeln!(out, "git is off: {}", terminal::line(why)))?;
    let names: Vec<_> = projections.iter().map(|name| name.as_str()).collect();
    writeln!(
        out,
        "replayed {} records into {}; {} file(s) restored",
        replayed.records,
        names.join(", "),
        replayed.files_restored
    )?;
    Ok(out.flush()?)
}
