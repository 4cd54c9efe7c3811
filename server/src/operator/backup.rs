//! `backup`: a KB's log and git history in one gzipped tar file.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use cartographer_engine::log::{Chain, FileStorage, Log, Position};
use cartographer_projections::git::Refs;
use cartographer_schemas::bundle::SignedHead;
use cartographer_schemas::event::Event;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use super::{Progress, grown, sound_chain, trace_whole, write_private};
use crate::folder::Folder;
use crate::home::Home;
use crate::{Error, Settings};

pub const FORMAT: &str = "cartographer backup v1";
pub const MANIFEST_NAME: &str = "manifest.json";
pub const PACK_NAME: &str = "git.pack";

const LEFT_OUT: [&str; 5] = [
    "the private key",
    "edits that no server has seen yet",
    "files that are neither logged nor committed",
    "git's configuration, hooks, reflogs and staged changes",
    "set-aside files, and an audit.log kept elsewhere",
];

/// The first file of an archive.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub format: String,
    /// The record that the log ends with.
    pub head: SignedHead,
    pub git: Option<Refs>,
}

/// What a backup holds.
#[derive(Debug, Serialize)]
pub struct BackedUp {
    /// The record that its log ends with.
    pub head: SignedHead,
    /// Whether it has a git history.
    pub git: bool,
    /// What it does not hold.
    pub left_out: [&'static str; 5],
}

/// Archives the KB. This takes no lock, so a server may go on writing.
pub fn backup(settings: &Settings, out: &Path, progress: &dyn Progress) -> Result<BackedUp, Error> {
    let (folder, home) = (Folder::locate(settings)?, Home::find()?);
    // Git comes first, so that it names no record that the log lacks.
    progress.begin("packing git", 0);
    let beside = out.parent().filter(|dir| dir.is_dir()).unwrap_or(Path::new("."));
    let mut pack = tempfile::tempfile_in(beside).map_err(Error::at(out))?;
    let git = Refs::pack(folder.root(), &pack)?;
    let lineage = trace_whole(&folder, &home, &[], progress)?;
    let (log, chain) = (&lineage.opened.log, sound_chain(&lineage)?);
    let manifest = Manifest { format: FORMAT.to_owned(), head: chain.signed_head(log)?, git };
    write_private(out, |file| {
        archive(file, &manifest, log, chain, &mut pack, progress).map_err(Error::at(out))?;
        check_not_rewritten(&folder, chain)
    })?;
    Ok(BackedUp { head: manifest.head, git: manifest.git.is_some(), left_out: LEFT_OUT })
}

fn archive(
    out: &mut dyn Write,
    manifest: &Manifest,
    log: &Log,
    chain: &Chain,
    pack: &mut File,
    progress: &dyn Progress,
) -> io::Result<()> {
    let mut tar = tar::Builder::new(GzEncoder::new(out, Compression::fast()));
    let mut add = |name: &str, len: u64, content: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(len);
        header.set_mode(0o600);
        tar.append_data(&mut header, name, content)
    };
    let json = serde_json::to_vec_pretty(manifest)?;
    add(MANIFEST_NAME, json.len() as u64, &mut &json[..])?;
    let mut segments = log.storage().segments()?;
    segments.retain(|segment| segment.first <= chain.end.segment);
    progress.begin("archiving", segments.len() as u64);
    for segment in segments {
        let len = if segment.first == chain.end.segment { chain.end.offset } else { segment.len };
        let bytes = log.storage().read(Position::start_of(segment.first), len as usize)?;
        let name = format!("log/{}", FileStorage::file_name(segment.first));
        add(&name, bytes.len() as u64, &mut &bytes[..])?;
        progress.advance(1);
    }
    if manifest.git.is_some() {
        pack.rewind()?;
        add(PACK_NAME, pack.metadata()?.len(), pack)?;
    }
    tar.into_inner()?.finish().map(drop)
}

/// Only a redaction or a recovery changes bytes that were written, and each leaves a record.
fn check_not_rewritten(folder: &Folder, chain: &Chain) -> Result<(), Error> {
    let longer = grown(folder, chain)?;
    let mut is_rewritten = !longer.holds(&chain.last);
    for record in longer.records_after(Some(&chain.last)) {
        is_rewritten |=
            matches!(record?.event()?, Some(Event::Redaction { .. } | Event::Break { .. }));
    }
    let changed =
        || Error::unavailable("the log was redacted or recovered meanwhile", "Back it up again.");
    if is_rewritten { Err(changed()) } else { Ok(()) }
}
