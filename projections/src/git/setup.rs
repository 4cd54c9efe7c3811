//! Finding or making the KB's repository, and keeping git away from the log.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use git2::{Repository, RepositoryInitOptions};

use super::GitError;

const STATE_FOLDER: &str = ".cartographer";
const EXCLUDE_PATTERN: &str = ".cartographer/";

/// The repository that `root` lies in, when it has none of its own.
pub(super) struct Enclosing {
    pub repository: Repository,
    /// Whether it tracks any file under `root`.
    pub tracks: bool,
}

pub(super) fn has_own_repository(root: &Path) -> bool {
    root.join(".git").exists()
}

pub(super) fn enclosing(root: &Path) -> Option<Enclosing> {
    let root = root.canonicalize().ok()?;
    let repository = Repository::discover(root.parent()?).ok()?;
    let inside = root.strip_prefix(repository.workdir()?.canonicalize().ok()?).ok()?;
    let committed = (repository.head().and_then(|head| head.peel_to_tree()))
        .is_ok_and(|tree| tree.get_path(inside).is_ok());
    let tracks = committed
        || repository.index().is_ok_and(|index| index.find_prefix(inside.join("")).is_ok());
    Some(Enclosing { repository, tracks })
}

pub(super) fn init(root: &Path) -> Result<(), GitError> {
    if has_own_repository(root) || enclosing(root).is_some_and(|outer| outer.tracks) {
        return Ok(());
    }
    create(root).map(drop)
}

pub(super) fn create(root: &Path) -> Result<Repository, GitError> {
    let mut options = RepositoryInitOptions::new();
    options.initial_head("main")?.external_template(false);
    let repository = Repository::init_opts(root, &options)?;
    repository.config()?.set_str("merge.conflictStyle", "zdiff3")?;
    Ok(repository)
}

/// Makes `.cartographer/` look like a repository, which `git clean -xfd` skips.
pub(super) fn shield_state_folder(root: &Path) -> io::Result<()> {
    // An unmounted KB must not come back as an empty folder.
    root.metadata()?;
    let git_dir = root.join(STATE_FOLDER).join(".git");
    // Backup and sync tools drop empty folders, and git needs both.
    for folder in ["objects", "refs"] {
        fs::create_dir_all(git_dir.join(folder))?;
        write_unless_equal(&git_dir.join(folder).join(".keep"), b"")?;
    }
    write_unless_equal(&git_dir.join("HEAD"), b"ref: refs/heads/main\n")
}

fn write_unless_equal(path: &Path, content: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) { Ok(()) } else { fs::write(path, content) }
}

/// Hides `.cartographer/` from the repository without touching a tracked file.
pub(super) fn exclude_state_folder(repository: &Repository) -> io::Result<()> {
    let info = repository.commondir().join("info");
    let old = fs::read(info.join("exclude")).unwrap_or_default();
    if String::from_utf8_lossy(&old).lines().any(|line| line == EXCLUDE_PATTERN) {
        return Ok(());
    }
    fs::create_dir_all(&info)?;
    let gap = if old.last().is_none_or(|&byte| byte == b'\n') { "" } else { "\n" };
    let mut file = fs::File::options().append(true).create(true).open(info.join("exclude"))?;
    file.write_all(format!("{gap}{EXCLUDE_PATTERN}\n").as_bytes())
}
