//! `log_append` and `snapshot`: entries that a caller asks for in the root `log.md`.

use cartographer_schemas::Failure;
use cartographer_schemas::limits::PAGE_BYTES_MAX;
use cartographer_schemas::tools::journal::{LogAppend, Logged, Snapshot};

use crate::wiki::{Draft, journal};

/// Adds an entry, tagged with its path.
pub fn append(draft: &mut Draft, args: &LogAppend) -> Result<Logged, Failure> {
    if args.entry.trim().is_empty() {
        return Err(Failure::invalid("`entry` is blank", "Say what happened."));
    } else if args.path.contains(char::is_control) {
        return Err(Failure::invalid("`path` holds a control character", "Send a map or an id."));
    }
    add(draft, &(journal::tag(&args.path) + &args.entry))?;
    Ok(Logged { message: None, status: "appended" })
}

/// Adds the entry that marks a snapshot.
pub fn snapshot(draft: &mut Draft, args: Snapshot) -> Result<Logged, Failure> {
    let message = args.message.unwrap_or_else(|| "snapshot".to_owned());
    add(draft, &format!("snapshot: {message}"))?;
    Ok(Logged { message: Some(message), status: "logged" })
}

fn add(draft: &mut Draft, text: &str) -> Result<(), Failure> {
    if text.len() > PAGE_BYTES_MAX {
        return Err(Failure::too_large("the entry", text.len(), PAGE_BYTES_MAX));
    }
    // An entry would garble a log in another encoding, and a new log may clash with a `Log.md`.
    match draft.file(&draft.layout().path("log.md")) {
        Some(log) => draft.text(log)?,
        None => draft.place("log", ".md")?,
    };
    Ok(draft.log_entry(text)?)
}
