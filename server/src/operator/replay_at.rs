//! `replay --at`: writes the wiki as it was into a folder of its own.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use cartographer_engine::log::{Kind, Log, LogError};
use cartographer_engine::queries::past::unerased;
use cartographer_engine::wiki::Wiki;
use cartographer_engine::wiki::time::When;
use cartographer_schemas::Failure;
use cartographer_schemas::ids::Seq;
use serde::Serialize;

use super::{Progress, read_log};
use crate::folder::Folder;
use crate::{Error, Settings};

/// What a replay to a point in the past wrote.
#[derive(Debug, Default, Serialize)]
pub struct Rewound {
    /// The last record that it applied.
    pub seq: Seq,
    /// How many files it wrote.
    pub files: usize,
    /// The files that it left out, because their text was erased.
    pub erased: Vec<String>,
}

/// Writes the files that the KB had at `point` into `out`. It takes no lock, and leaves the KB alone.
pub fn replay_at(
    settings: &Settings,
    point: When,
    out: &Path,
    progress: &dyn Progress,
) -> Result<Rewound, Error> {
    check_destination(&Folder::locate(settings)?, out)?;
    let log = read_log(settings)?;
    let mut rewound = Rewound { seq: last_at(&log, point)?, ..Rewound::default() };
    progress.begin("reading the log", rewound.seq);
    let records = log.records_after(None).take(rewound.seq as usize);
    let wiki = Wiki::empty(log.clone()).after(records.inspect(|_| progress.advance(1)))?;
    progress.begin("writing", wiki.files().len() as u64);
    fs::create_dir_all(out).map_err(Error::at(out))?;
    for file in wiki.files() {
        let path = out.join(file.path());
        match unerased(file.source(), &log)? {
            Some(content) => {
                create(&path, &content, file.is_executable()).map_err(Error::at(&path))?
            }
            None => rewound.erased.push(file.path().to_owned()),
        }
        progress.advance(1);
    }
    Ok(Rewound { files: wiki.files().len() - rewound.erased.len(), ..rewound })
}

fn check_destination(folder: &Folder, out: &Path) -> Result<(), Error> {
    let absolute = std::path::absolute(out).map_err(Error::at(out))?;
    let existing = absolute.ancestors().find_map(|it| Some((it, it.canonicalize().ok()?)));
    let cause = match existing {
        Some((_, real)) if real.starts_with(folder.root()) => "lies inside the KB",
        Some((known, _))
            if absolute
                .components()
                .skip(known.components().count())
                .any(|it| it.as_os_str() == "..") =>
        {
            "leads through a folder that does not exist"
        }
        _ if fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_some()) => "is not empty",
        _ => return Ok(()),
    };
    let action = "Name a new or empty folder outside the KB.";
    Err(Failure::invalid(format!("{} {cause}", out.display()), action).into())
}

/// The last operation at or before `point`, or 0.
fn last_at(log: &Log, point: When) -> Result<Seq, LogError> {
    for record in log.records_backwards()? {
        let record = record?;
        if matches!(record.kind(), Kind::Completion | Kind::Change)
            && point.compare(record.seq(), record.at()).is_le()
        {
            return Ok(record.seq());
        }
    }
    Ok(0)
}

fn create(path: &Path, content: &[u8], is_executable: bool) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mode = if is_executable { 0o755 } else { 0o644 };
    fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(content)
}
