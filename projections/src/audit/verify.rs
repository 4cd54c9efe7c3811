//! Checks an audit JSONL and its archive, with no server and no log.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use cartographer_schemas::audit::{Checkpoint, GENESIS, Line, Phase};
use cartographer_schemas::ids::{PublicKey, Signature};
use ed25519_dalek::VerifyingKey;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::archive::Archive;
use super::codec::{self, Stored};
use super::live::open_locked;
use super::{AuditError, Flaw, Report};

/// How many lines have their hashes and signatures checked side by side.
const CHUNK_LINES: usize = 1024;
const OUTCOMES: [&str; 8] = [
    "success",
    "application_error",
    "internal_error",
    "unauthorized",
    "unknown_tool",
    "unauthenticated",
    "cancelled",
    "audit_unavailable",
];

/// Walks the archive's segments and then `log_file`, and fails at the first flaw.
/// Each signature must be from one of `public_keys`; with none, signatures are not checked.
pub fn verify(
    log_file: &Path,
    archive_dir: Option<&Path>,
    public_keys: &[PublicKey],
    keep_events: bool,
) -> Result<Report, AuditError> {
    let (live, archive) = snapshot(log_file, archive_dir)?;
    let mut walk = Walk {
        keys: public_keys.iter().filter_map(|key| VerifyingKey::from_bytes(&key.0).ok()).collect(),
        is_signing_required: archive.index.segments.iter().any(|it| it.signing_required),
        keep_events,
        last_hash: GENESIS.to_owned(),
        report: Report { signatures_checked: !public_keys.is_empty(), ..Report::default() },
        ..Walk::default()
    };
    walk.check_index(&archive).map_err(|flaw| AuditError::file(&archive.index_path(), flaw))?;
    for segment in &archive.index.segments {
        walk.segment(&archive, segment)?;
    }
    let lines = walk.file(log_file, live)?.count;
    // Without a signature at its very end, anyone could have rewritten the chain.
    match walk.last_unsigned {
        _ if public_keys.is_empty() => {}
        _ if lines == 0 => return Err(AuditError::file(log_file, Flaw::Empty)),
        Some(line) => return Err(AuditError::line(log_file, line, Flaw::Unsigned)),
        None => {}
    }
    Ok(Report { incomplete: walk.open_calls.len() as u64, ..walk.report })
}

/// The file and the index between two batches, so that a server can go on writing.
fn snapshot(path: &Path, archive_dir: Option<&Path>) -> Result<(impl Read, Archive), AuditError> {
    let io = AuditError::io(path);
    let file = open_locked(path, File::options().read(true), File::lock_shared).map_err(&io)?;
    let archive = Archive::read(archive_dir.unwrap_or(&Archive::beside(path)))?;
    let stat = file.metadata().map_err(&io)?;
    file.unlock().map_err(&io)?;
    Ok((file.take(if stat.is_file() { stat.len() } else { u64::MAX }), archive))
}

#[derive(Default)]
struct Walk {
    keys: Vec<VerifyingKey>,
    is_signing_required: bool,
    keep_events: bool,
    last_hash: String,
    /// The number of the latest line, if it has no signature.
    last_unsigned: Option<u64>,
    ids: HashSet<Fingerprint>,
    /// The latest phase of each call.
    calls: HashMap<Fingerprint, Phase>,
    open_calls: HashSet<Fingerprint>,
    report: Report,
}

/// Stands for an id of any length in a fifth of a string's memory.
type Fingerprint = [u8; 16];

fn fingerprint(id: &str) -> Fingerprint {
    let digest = blake3::hash(id.as_bytes());
    std::array::from_fn(|index| digest.as_bytes()[index])
}

impl Walk {
    fn check_index(&self, archive: &Archive) -> Result<(), Flaw> {
        if self.is_signing_required && !self.report.signatures_checked {
            return Err(Flaw::KeyNeeded);
        }
        self.check_signature(&archive.signed_bytes(), archive.index.sig.as_ref())
    }

    fn check_signature(&self, message: &[u8], signature: Option<&Signature>) -> Result<(), Flaw> {
        let Some(signature) = signature else {
            return if self.is_signing_required { Err(Flaw::Unsigned) } else { Ok(()) };
        };
        let signature = ed25519_dalek::Signature::from_bytes(&signature.0);
        let is_good = !self.report.signatures_checked
            || self.keys.iter().any(|key| key.verify_strict(message, &signature).is_ok());
        if is_good { Ok(()) } else { Err(Flaw::Signature) }
    }

    fn segment(&mut self, archive: &Archive, listed: &Checkpoint) -> Result<(), AuditError> {
        let path = archive.path(listed);
        let Some(file) = archive.open(listed)? else { return self.bridge(archive, listed) };
        let (name, signing_required) = (listed.name.clone(), listed.signing_required);
        if (Checkpoint { name, signing_required, ..self.file(&path, file)? }) != *listed {
            return Err(AuditError::file(&path, Flaw::Checkpoint));
        }
        self.report.retained += 1;
        Ok(())
    }

    fn bridge(&mut self, archive: &Archive, listed: &Checkpoint) -> Result<(), AuditError> {
        if self.report.signatures_checked && archive.index.sig.is_none() {
            return Err(AuditError::file(&archive.index_path(), Flaw::Unsigned));
        }
        if listed.prev_hash != self.last_hash {
            return Err(AuditError::file(&archive.path(listed), Flaw::Unchained));
        }
        self.last_hash.clone_from(&listed.last_hash);
        // The calls that are open here may have been completed in the deleted segment.
        self.open_calls.clear();
        self.report.checkpoint_only += 1;
        self.report.valid += 1;
        Ok(())
    }

    /// Checks every line, and describes them as a checkpoint would.
    fn file(&mut self, path: &Path, source: impl Read) -> Result<Checkpoint, AuditError> {
        let mut found = Checkpoint::default();
        let mut lines = codec::lines(source).peekable();
        while lines.peek().is_some() {
            let chunk: io::Result<Vec<_>> = lines.by_ref().take(CHUNK_LINES).collect();
            let chunk = chunk.map_err(AuditError::io(path))?;
            let checked: Vec<_> =
                chunk.par_iter().map(|(_, text)| self.check_alone(text)).collect();
            for ((number, text), line) in chunk.iter().zip(checked) {
                let at_line = |flaw| AuditError::line(path, *number, flaw);
                let line = line.map_err(at_line)?;
                self.accept(*number, text, &line).map_err(at_line)?;
                line.link().add_to(&mut found);
            }
        }
        Ok(found)
    }

    fn check_alone(&self, text: &[u8]) -> Result<Stored, Flaw> {
        let line = Stored::parse(text)?;
        if !line.is_intact() {
            return Err(Flaw::Altered);
        }
        self.check_signature(line.link().hash.as_bytes(), line.link().sig)?;
        Ok(line)
    }

    /// Checks a line against those before it, and counts it.
    fn accept(&mut self, number: u64, text: &[u8], line: &Stored) -> Result<(), Flaw> {
        let link = line.link();
        if link.prev_hash != self.last_hash {
            return Err(Flaw::Unchained);
        }
        if let Stored::Current(line) = line {
            self.check_call(line)?;
        }
        link.hash.clone_into(&mut self.last_hash);
        self.last_unsigned = link.sig.is_none().then_some(number);
        self.report.valid += 1;
        self.report.unsigned += u64::from(link.sig.is_none());
        if self.keep_events {
            self.report.events.push(codec::from_json(text)?);
        }
        Ok(())
    }

    fn check_call(&mut self, line: &Line) -> Result<(), Flaw> {
        if line.id.is_empty() || line.request_id.is_empty() {
            return Err(Flaw::Malformed("`id` or `request_id` is empty".into()));
        }
        if !self.ids.insert(fingerprint(&line.id)) {
            return Err(Flaw::RepeatedId);
        }
        let is_outcome_valid = match line.phase {
            Phase::Attempt => line.outcome.is_empty(),
            Phase::Completion => OUTCOMES.contains(&line.outcome.as_str()),
        };
        if !is_outcome_valid {
            return Err(Flaw::Outcome);
        }
        let call = fingerprint(&line.request_id);
        match (self.calls.insert(call, line.phase), line.phase) {
            (None, Phase::Attempt) => _ = self.open_calls.insert(call),
            (Some(Phase::Attempt), Phase::Completion) => _ = self.open_calls.remove(&call),
            // The attempt may have been in a deleted segment.
            (None, Phase::Completion) if self.report.checkpoint_only > 0 => {}
            _ => return Err(Flaw::Unpaired),
        }
        Ok(())
    }
}
