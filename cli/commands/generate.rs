use std::fs;
use std::path::PathBuf;

use cartographer_server::tools::reference;

use crate::Stop;

/// Write the tool reference and the JSON Schemas, for maintainers
#[derive(clap::Args)]
pub struct Args {
    /// The repository's root
    #[arg(default_value = ".")]
    out: PathBuf,
}

pub fn run(args: Args) -> Result<(), Stop> {
    for (path, text) in reference::files() {
        let path = args.out.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, text)?;
    }
    Ok(())
}
