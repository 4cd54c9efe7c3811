//! One file per command.

mod audit_verify;
mod call;
mod generate;
mod import;
mod log;
mod replay;
mod revert;
mod serve;
mod show;

use crate::Stop;

#[derive(clap::Subcommand)]
pub enum Command {
    Serve(serve::Args),
    Call(call::Args),
    Log(log::Args),
    Show(show::Args),
    Revert(revert::Args),
    Import(import::Args),
    Replay(replay::Args),
    /// Check and prove the log
    #[command(subcommand)]
    Audit(Audit),
    #[command(hide = true)]
    Generate(generate::Args),
}

#[derive(clap::Subcommand)]
pub enum Audit {
    Verify(audit_verify::Args),
}

impl Command {
    pub fn run(self) -> Result<(), Stop> {
        match self {
            Self::Serve(args) => serve::run(args),
            Self::Call(args) => call::run(args),
            Self::Log(args) => log::run(args),
            Self::Show(args) => show::run(args),
            Self::Revert(args) => revert::run(args),
            Self::Import(args) => import::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Audit(Audit::Verify(args)) => audit_verify::run(args),
            Self::Generate(args) => generate::run(args),
        }
    }
}
