//! The options that say which KB a command works on, and how it is run.

use std::path::PathBuf;

use cartographer_schemas::config::Audit;
use cartographer_server::Settings;

use crate::Stop;

/// Which KB.
#[derive(clap::Args)]
pub struct KbOptions {
    /// The KB's folder [env: CARTOGRAPHER_KB] [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub kb: Option<PathBuf>,
}

impl KbOptions {
    /// The KB's settings. A flag beats the environment, which beats the default.
    pub fn settings(&self) -> Result<Settings, Stop> {
        let audit = Audit {
            log: variable("AUDIT_LOG", str::parse)?,
            key_seed: variable("AUDIT_KEY", str::parse)?,
            ..Audit::default()
        };
        Ok(Settings {
            path: self.kb.clone().or(variable("KB", str::parse)?).unwrap_or_else(|| ".".into()),
            init: false,
            autocommit: variable("GIT_AUTOCOMMIT", switch)?.unwrap_or(true),
            audit,
        })
    }
}

/// Reads `CARTOGRAPHER_<name>`. An empty variable counts as unset, and a bad value is never echoed.
pub fn variable<T, E: std::fmt::Display>(
    name: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, Stop> {
    let name = format!("CARTOGRAPHER_{name}");
    let value = std::env::var(&name).ok().filter(|value| !value.is_empty());
    value
        .map(|value| {
            parse(&value).map_err(|error| Stop::Failed(format!("{name} cannot be read: {error}")))
        })
        .transpose()
}

/// Reads a yes or a no.
pub fn switch(text: &str) -> Result<bool, &'static str> {
    match &*text.trim().to_ascii_lowercase() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// Reads a name as the configuration file spells it.
pub fn named<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(text.into())
}
