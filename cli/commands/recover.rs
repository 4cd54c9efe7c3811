use cartographer_server::operator;

use crate::Stop;
use crate::options::KbOptions;
use crate::terminal::{self, Bar};

/// Acknowledge a break, or go on past damage, on the record
///
/// Damaged segments are kept whole in `.cartographer/set-aside/`. The log is cut at its last good
/// signature and goes on from the files as they are, so no page is lost or rolled back.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kb: KbOptions,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<(), Stop> {
    let recovered = operator::recover(&args.kb.settings()?, &Bar::new())?;
    let mut lines = Vec::from_iter(recovered.damage.clone());
    lines.extend(
        recovered
            .set_aside
            .iter()
            .map(|dir| format!("the damaged bytes are kept in {}", dir.display())),
    );
    for (seq, cause) in &recovered.acknowledged {
        lines.push(format!("acknowledged the break at record {seq} ({cause})"));
    }
    lines.push(match lines.is_empty() {
        true => "nothing to recover: the log is sound and has no open break".to_owned(),
        false => "recovered: the log goes on from the files as they are".to_owned(),
    });
    Ok(terminal::report(args.json, &recovered, lines)?)
}
