//! The options that say which KB a command works on, and how it is run.

use std::fs;
use std::path::{Path, PathBuf};

use cartographer_schemas::config::{Audit, Config, Switch};
use cartographer_server::Settings;

use crate::{Stop, terminal};

/// No setting has a longer name, and a secret pasted in a key's place does.
const KEY_NAME_BYTES_MAX: usize = 32;

/// Which KB.
#[derive(clap::Args)]
pub struct KbOptions {
    /// The KB's folder [env: CARTOGRAPHER_KB] [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub kb: Option<PathBuf>,
    /// The configuration file, in YAML [env: CARTOGRAPHER_CONFIG]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl KbOptions {
    /// The KB's settings. A flag beats the environment, which beats the file.
    pub fn settings(&self) -> Result<Settings, Stop> {
        self.settings_over(&self.config()?)
    }

    /// The configuration file; an empty one if none is named.
    pub fn config(&self) -> Result<Config, Stop> {
        let path = self.config.clone().or(variable("CONFIG", str::parse)?);
        path.map_or(Ok(Config::default()), |path| read_config(&path))
    }

    /// Like [`Self::settings`], with the file already read. Only `serve` heeds `init`.
    pub fn settings_over(&self, config: &Config) -> Result<Settings, Stop> {
        let audit = config.audit.clone();
        let audit = Audit {
            log: variable("AUDIT_LOG", str::parse)?.or(audit.log),
            key_seed: variable("AUDIT_KEY", str::parse)?.or(audit.key_seed),
            ..audit
        };
        let listed = config.kbs.iter().find_map(|kb| kb.path.clone());
        let path = self.kb.clone().or(variable("KB", str::parse)?).or(listed);
        let autocommit = variable("GIT_AUTOCOMMIT", str::parse)?.or(config.git.autocommit);
        Ok(Settings {
            path: path.unwrap_or_else(|| ".".into()),
            init: false,
            autocommit: autocommit.is_none_or(|it| it.0),
            audit,
        })
    }
}

fn read_config(path: &Path) -> Result<Config, Stop> {
    let failed = |why| Stop::Failed(format!("{} cannot be read: {why}", path.display()));
    let text = fs::read_to_string(path).map_err(|error| failed(error.to_string()))?;
    let yaml = yaml_serde::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let warn = |key: serde_ignored::Path| {
        let key = key.to_string();
        let shown = |name| if str::len(name) > KEY_NAME_BYTES_MAX { "…" } else { name };
        let key = key.split('.').map(shown).collect::<Vec<_>>().join(".");
        terminal::complain(&format!("warning: {}: unknown key `{key}`", path.display()));
    };
    serde_ignored::deserialize(yaml, warn)
        .map_err(|error| failed(without_value(&error.to_string())))
}

/// Serde quotes the value that it did not expect, which may be a secret on the wrong line.
fn without_value(error: &str) -> String {
    let is_serdes =
        |text: &&str| text.starts_with("invalid ") || text.starts_with("unknown variant");
    let (key, problem) =
        error.split_once(": ").filter(|_| !is_serdes(&error)).unwrap_or(("the file", error));
    match Some(problem).filter(is_serdes).and_then(|it| it.rsplit_once(", expected ")) {
        Some((_, expected)) => format!("{key}: expected {expected}"),
        None => error.to_owned(),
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
    text.parse().map(|Switch(is_on)| is_on)
}

/// Reads a name as the configuration file spells it.
pub fn named<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(text.into())
}
