//! `audit verify`: checks a whole log, and says what that does and does not prove.

use cartographer_engine::log::{Chain, KeyEpoch, Tail};
use cartographer_schemas::event::BreakCause;
use cartographer_schemas::ids::{Head, PublicKey, Seq};
use serde::Serialize;

use super::{Progress, beside_writer};
use crate::folder::Folder;
use crate::home::Home;
use crate::kb::{Lineage, Standing};
use crate::{Error, Settings};

/// What the log is checked against, beyond the user's data directory.
#[derive(Debug, Default)]
pub struct VerifyOptions {
    /// The only keys to trust. Empty means those in the data directory.
    pub public_keys: Vec<PublicKey>,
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
    /// What could not be proved, and what is on record without being a fault.
    pub notes: Vec<String>,
}

/// Checks every record. It takes no lock, so the log may be live.
pub fn verify(
    settings: &Settings,
    options: &VerifyOptions,
    progress: &dyn Progress,
) -> Result<Verdict, Error> {
    let (folder, home) = (Folder::locate(settings)?, Home::find()?);
    let segments = folder.storage().segments().map_err(Error::at(&folder.log_dir()))?;
    let lineage = beside_writer(|| {
        progress.begin("verifying", segments.iter().map(|segment| segment.len).sum());
        Lineage::trace(&folder, &home, None, &[], &|bytes| progress.advance(bytes))
    })?;
    let mut verdict = Verdict::default();
    verdict.judge_tail(&lineage);
    verdict.judge_standing(&lineage.standing);
    match &lineage.opened.scan.chain {
        Some(chain) => {
            (verdict.records, verdict.head, verdict.public_key) =
                (chain.last.head.seq, Some(chain.last.head), Some(chain.key()));
            verdict.judge_breaks(chain);
            let configured = settings.configured_public_key();
            let is_explicit = !options.public_keys.is_empty();
            let trusted = if is_explicit {
                options.public_keys.clone()
            } else {
                home.trusted_keys().into_iter().chain(configured).collect()
            };
            verdict.judge_keys(chain, &trusted, is_explicit || configured.is_some());
        }
        None if verdict.problems.is_empty() => {
            verdict.problems.push("the KB has no log to verify".to_owned())
        }
        None => {}
    }
    verdict.ok = verdict.problems.is_empty();
    Ok(verdict)
}

impl Verdict {
    fn judge_tail(&mut self, lineage: &Lineage) {
        let scan = &lineage.opened.scan;
        let next = scan.chain.as_ref().map_or(1, |chain| chain.last.head.seq + 1);
        let is_stopped = scan.chain.as_ref().is_some_and(Chain::is_stopped);
        let (seq, problem) = match &scan.tail {
            Tail::Clean => return,
            Tail::Damaged(damage) => (damage.seq, damage.to_string()),
            Tail::Torn { unsigned, ends_in_bad_frame: true } => {
                let seq = next + unsigned;
                (seq, format!("record {seq} is bad: its checksum does not match"))
            }
            // A writer's first record is signed, so no crash leaves unsigned ones after a stop.
            Tail::Torn { unsigned: 1.., .. } if is_stopped => {
                (next, format!("record {next} is bad: it was added without the key"))
            }
            Tail::Torn { .. } => {
                return self.notes.push(format!("no signature covers the bytes from record {next} on: a call is running, or a crash cut one short"));
            }
        };
        self.bad_record = Some(seq);
        self.problems.push(problem);
    }

    fn judge_standing(&mut self, standing: &Standing) {
        match standing {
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
