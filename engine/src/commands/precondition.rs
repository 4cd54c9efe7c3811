//! `if_match`: a write goes ahead only on the version that its author read.

use cartographer_schemas::ids::Hash;
use cartographer_schemas::{Code, Failure};

use crate::wiki::{Draft, File};

/// Whether a caller's token is this hash.
pub fn matches(if_match: &str, hash: Hash) -> bool {
    if_match.trim().parse().is_ok_and(|given: Hash| given == hash)
}

/// Refuses unless `if_match` is the file's hash. Within a batch, the hash from before it serves too.
pub fn check(draft: &Draft, file: &File, if_match: &str) -> Result<(), Failure> {
    let current = draft.content_hash(file)?;
    let before_batch = draft.base().file(file.path()).and_then(|file| file.page());
    if matches(if_match, current)
        || before_batch.is_some_and(|it| matches(if_match, it.content_hash))
    {
        return Ok(());
    }
    Err(stale(file, &current.to_string()))
}

/// The refusal of a write to `file`, whose hash is now `current`.
pub fn stale(file: &File, current: &str) -> Failure {
    let revision = file.revision();
    let through = revision.client.as_ref().map(|it| format!(" through {it}")).unwrap_or_default();
    let (name, who, seq) = (file.id(), &revision.principal, revision.seq);
    Failure::new(
        Code::StaleWrite,
        format!("if_match is not the current hash of {name}, last changed by {who}{through} in record {seq}"),
        "Read it again, redo your change on what it says now, and send the new hash.",
    )
    .with("current_hash", current)
    .with("changed_by", who)
    .with("changed_at", format!("{:.0}", revision.at))
    .with("changed_seq", seq)
}

/// The refusal of an `if_match` for something that does not exist.
pub fn stale_create(name: &str) -> Failure {
    let message = format!("if_match was given, but {name} does not exist");
    Failure::new(Code::StaleWrite, message, "To create it, leave if_match out.")
}
