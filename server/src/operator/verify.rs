//! `audit verify`: checks a whole log, and says what that does and does not prove.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use cartographer_engine::log::{Chain, KeyEpoch, Scan, Tail, bundle, signing};
use cartographer_projections::git::Lodged;
use cartographer_schemas::bundle::SignedHead;
use cartographer_schemas::event::BreakCause;
use cartographer_schemas::ids::{Head, PublicKey, Seq};
use serde::Serialize;

use super::{Progress, drift, trace_whole};
use crate::folder::Folder;
use crate::home::Home;
use crate::kb::{Lineage, Standing};
use crate::{Error, Settings};

/// What the log is checked against, beyond the user's data directory.
#[derive(Debug, Default)]
pub struct VerifyOptions {
    /// The only keys to trust. Empty means those in the data directory.
    pub public_keys: Vec<PublicKey>,
    /// A file with a signed head that the log must hold.
    pub checkpoint: Option<PathBuf>,
    /// Whether drift is a failure.
    pub is_strict: bool,
    /// Whether to leave the files and git unread.
    pub skips_drift: bool,
}

/// The result of a verification.
#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    /// Whether there are no problems.
    pub ok: bool,
    /// How many records are sound and signed.
    pub records: Seq,
    /// The last of them.
    pub head: Option<Head>,
    /// The key that signed it.
    pub public_key: Option<PublicKey>,
    /// The first bad record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad_record: Option<Seq>,
    /// Why the log fails.
    pub problems: Vec<String>,
    /// The files and commits that differ from the log.
    pub drift: Vec<String>,
    /// What could not be proved, and what is on record without being a fault.
    pub notes: Vec<String>,
}

/// Checks every record, then the files and git. It takes no lock, so the log may be live.
pub fn verify(
    settings: &Settings,
    options: &VerifyOptions,
    progress: &dyn Progress,
) -> Result<Verdict, Error> {
    let (folder, home) = (Folder::locate(settings)?, Home::find()?);
    // Git is read first, so that a live server cannot make it run ahead of the log.
    let lodged = (!options.skips_drift).then(|| {
        progress.begin("reading git", 0);
        Lodged::read(folder.root(), &folder.cache("git"))
    });
    let (mut verdict, lineage) = verify_log(&folder, &home, settings, options, progress)?;
    if let (Some(lodged), Some(chain), None) =
        (lodged, &lineage.opened.scan.chain, verdict.bad_record)
    {
        progress.begin("comparing the files and git", 0);
        let log = &lineage.opened.log;
        let (files, git) = rayon::join(
            || drift::of_files(&folder, log, chain),
            || lodged.and_then(|it| it.drift(log, chain)),
        );
        let git = git.unwrap_or_else(|error| drift::unreadable_git(&error));
        for found in [files?, git] {
            verdict.drift.extend(found.differences);
            verdict.notes.extend(found.notes);
        }
    }
    if options.is_strict && !verdict.drift.is_empty() {
        verdict.problems.push("the files or git have drifted from the log".to_owned());
        verdict.ok = false;
    }
    Ok(verdict)
}

/// Checks the log alone.
pub(super) fn verify_log(
    folder: &Folder,
    home: &Home,
    settings: &Settings,
    options: &VerifyOptions,
    progress: &dyn Progress,
) -> Result<(Verdict, Lineage), Error> {
    let checkpoint = options.checkpoint.as_deref().map(read_checkpoint).transpose()?;
    let lineage = trace_whole(folder, home, checkpoint.map(|it| it.head()).as_slice(), progress)?;
    let mut verdict = Verdict::default();
    verdict.judge_tail(&lineage.opened.scan);
    verdict.judge_standing(&lineage.standing, checkpoint);
    match &lineage.opened.scan.chain {
        Some(chain) => {
            verdict.records = chain.last.head.seq;
            verdict.judge_chain(chain, Some(home), settings, options, checkpoint);
        }
        None if verdict.problems.is_empty() => {
            verdict.problems.push("the KB has no log to verify".to_owned())
        }
        None => {}
    }
    if let erased @ 1.. = lineage.opened.scan.erased_parts {
        verdict.notes.push(format!("{erased} part(s) of past records are erased"));
    }
    verdict.ok = verdict.problems.is_empty();
    Ok((verdict, lineage))
}

/// Checks a bundle. It needs no KB, and no home directory.
pub fn verify_bundle(
    path: &Path,
    settings: &Settings,
    options: &VerifyOptions,
    progress: &dyn Progress,
) -> Result<Verdict, Error> {
    let checkpoint = options.checkpoint.as_deref().map(read_checkpoint).transpose()?;
    let file = BufReader::new(File::open(path).map_err(Error::at(path))?);
    progress.begin("verifying", 0);
    let mut verdict = Verdict::default();
    match bundle::verify(file, checkpoint.map(|it| it.head())) {
        Err(flaw) => verdict.problems.push(flaw.to_string()),
        Ok(bundle::Proof { header, chain, selected }) => {
            let (first, last) = (header.first, header.head.seq);
            verdict.records = last - first + 1;
            verdict.judge_chain(&chain, Home::find().ok().as_ref(), settings, options, checkpoint);
            let filters = serde_json::json!(header.filters);
            verdict.notes.push(format!(
                "it shows all {selected} operation(s) in records {first} to {last} that match {filters}"
            ));
            if first > 1 {
                verdict.notes.push(
                    "only its signed header vouches that no earlier record matches".to_owned(),
                );
            }
        }
    }
    verdict.ok = verdict.problems.is_empty();
    Ok(verdict)
}

fn read_checkpoint(path: &Path) -> Result<SignedHead, Error> {
    let read = || {
        let text = fs::read_to_string(path)?;
        let signed = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| io::Error::other(format!("it is not a checkpoint: {error}")))?;
        let altered = || io::Error::other("the checkpoint's signature does not match it");
        Some(signed).filter(signing::is_genuine).ok_or_else(altered)
    };
    read().map_err(Error::at(path))
}

/// The first bad record and what is wrong with it, unless an honest crash could have left it so.
pub(super) fn bad_tail(scan: &Scan) -> Option<(Seq, String)> {
    let is_stopped = scan.chain.as_ref().is_some_and(Chain::is_stopped);
    let bad = |seq, why| Some((seq, format!("record {seq} is bad: {why}")));
    match &scan.tail {
        Tail::Damaged(damage) => Some((damage.seq, damage.to_string())),
        Tail::Torn { unsigned, ends_in_bad_frame: true } => {
            bad(next_seq(scan) + unsigned, "its checksum does not match")
        }
        // A writer's first record is signed, so no crash leaves unsigned ones after a stop.
        Tail::Torn { unsigned: 1.., .. } if is_stopped => {
            bad(next_seq(scan), "it was added without the key")
        }
        Tail::Torn { .. } | Tail::Clean => None,
    }
}

fn next_seq(scan: &Scan) -> Seq {
    scan.chain.as_ref().map_or(1, |chain| chain.last.head.seq + 1)
}

impl Verdict {
    fn judge_tail(&mut self, scan: &Scan) {
        if let Some((seq, problem)) = bad_tail(scan) {
            self.bad_record = Some(seq);
            self.problems.push(problem);
        } else if scan.tail != Tail::Clean {
            self.notes.push(format!(
                "no signature covers the bytes from record {} on: a call is running, or a crash cut one short",
                next_seq(scan)
            ));
        }
    }

    fn judge_chain(
        &mut self,
        chain: &Chain,
        home: Option<&Home>,
        settings: &Settings,
        options: &VerifyOptions,
        checkpoint: Option<SignedHead>,
    ) {
        (self.head, self.public_key) = (Some(chain.last.head), Some(chain.key()));
        self.judge_breaks(chain);
        if let Some(signed) = checkpoint
            && self.bad_record.is_none()
            && chain.key_at(signed.seq) != Some(signed.public_key)
        {
            self.problems.push("the checkpoint is not signed by the log's key".to_owned());
        }
        if !options.public_keys.is_empty() {
            return self.judge_keys(chain, &options.public_keys, true);
        }
        let configured = settings.configured_public_key();
        let mut trusted = home.map(Home::trusted_keys).unwrap_or_default();
        trusted.extend(configured.into_iter().chain(checkpoint.map(|it| it.public_key)));
        self.judge_keys(chain, &trusted, configured.is_some());
    }

    fn judge_standing(&mut self, standing: &Standing, checkpoint: Option<SignedHead>) {
        match standing {
            Standing::Unknown | Standing::Copied if checkpoint.is_some() => {}
            Standing::Same(_) | Standing::Moved(_) => {}
            Standing::Unknown | Standing::Copied => {
                self.notes.push(
                    "no outside head is known for this folder, so a cut tail would go unnoticed"
                        .to_owned(),
                );
            }
            Standing::Lost(cause, head) => {
                let fate = if *cause == BreakCause::LogMissing {
                    "is missing"
                } else {
                    "was replaced by another"
                };
                self.problems.push(format!(
                    "the log {} of this folder, known up to record {}, {fate}",
                    head.log_id, head.seq
                ));
            }
        }
    }

    fn judge_breaks(&mut self, chain: &Chain) {
        if let calls @ 1.. = chain.unlogged_reads {
            self.notes
                .push(format!("{calls} read(s) were served while the log could not be written"));
        }
        for lost in &chain.breaks {
            let text = format!("record {} is a break ({})", lost.seq, lost.cause);
            match lost.acknowledged {
                true => self.notes.push(format!("{text}, which an operator acknowledged")),
                false => {
                    self.problems.push(format!("{text}; `cartographer recover` acknowledges it"))
                }
            }
        }
    }

    /// The last key must be trusted, or be endorsed step by step from one that is.
    fn judge_keys(&mut self, chain: &Chain, trusted: &[PublicKey], is_demanded: bool) {
        let line_start = chain.keys.iter().rposition(|epoch| !epoch.endorsed).unwrap_or_default();
        let (before, line) = chain.keys.split_at(line_start);
        let holds_trusted =
            |epochs: &[KeyEpoch]| epochs.iter().any(|it| trusted.contains(&it.public_key));
        if holds_trusted(line) {
            return;
        }
        let text = format!(
            "the records from {} on are signed by {}, which is not a trusted key",
            line[0].from, line[0].public_key
        );
        if is_demanded || holds_trusted(before) {
            self.problems.push(text);
        } else {
            self.notes.push(format!(
                "{text} here, so anyone could have written them; pass --public-key to prove who did"
            ));
        }
    }
}
