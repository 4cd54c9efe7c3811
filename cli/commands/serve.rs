use cartographer_schemas::config::Profile;
use cartographer_server::mcp;

use crate::Stop;
use crate::options::{KbOptions, named, switch, variable};

/// Serve a KB to an MCP client on standard input and output
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kb: KbOptions,
    /// Make a KB in an empty folder, or adopt a folder of Markdown as it is
    #[arg(long)]
    init: bool,
    /// `agent`, or `full` to list the advanced tools too [env: CARTOGRAPHER_TOOLS_PROFILE]
    #[arg(long, value_name = "PROFILE", value_parser = named::<Profile>)]
    tools_profile: Option<Profile>,
    /// Commit each write to git [env: CARTOGRAPHER_GIT_AUTOCOMMIT] [default: true]
    #[arg(long, value_name = "BOOL", value_parser = switch, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    git_autocommit: Option<bool>,
}

pub fn run(args: Args) -> Result<(), Stop> {
    let config = args.kb.config()?;
    let mut settings = args.kb.settings_over(&config)?;
    settings.init = args.init || config.init.is_some_and(|init| init.0);
    settings.autocommit = args.git_autocommit.unwrap_or(settings.autocommit);
    let profile =
        args.tools_profile.or(variable("TOOLS_PROFILE", named)?).unwrap_or(config.tools.profile);
    Ok(mcp::serve_stdio(settings, profile)?)
}
