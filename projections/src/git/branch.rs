//! New commits on one branch, which nobody else sees until they are published together.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use bytes::Bytes;
use git2::{Oid, Repository};

use super::checkout::head_ref;
use super::error::found;
use super::message::Message;
use super::saved::Id;
use super::store::{Entry, Folder, Index, Kind, Objects, Update};
use super::{GitError, attributes};

/// A commit with its tree in memory, kept from one batch to the next.
pub(super) struct Tip {
    pub commit: Oid,
    root: Folder,
}

/// A file as git would store it.
pub(super) struct Blob {
    pub entry: Entry,
    content: Bytes,
    replaces: Option<Oid>,
}

pub(super) struct Branch<'r> {
    repository: &'r Repository,
    objects: Objects<'r>,
    /// The index when the batch began.
    index: Index,
    pub name: String,
    pub is_checked_out: bool,
    /// Whether the executable bit counts: `core.fileMode`.
    keeps_modes: bool,
    /// The ref's value when the batch began.
    published: Option<Oid>,
    tip: Option<Oid>,
    root: Folder,
    /// Each changed path, as it was when the batch began.
    originals: BTreeMap<String, Option<Entry>>,
    has_changes: bool,
    /// Who made the last new commit, and when.
    committer: Option<String>,
}

impl<'r> Branch<'r> {
    /// A branch that does not exist yet starts from `fork_point`.
    pub fn open(
        repository: &'r Repository,
        name: String,
        fork_point: Option<Oid>,
        warm: Option<Tip>,
    ) -> Result<Self, GitError> {
        let mut objects = Objects::new(repository);
        let published = found(repository.refname_to_id(&name))?;
        let index = Index::read(repository)?;
        attributes::use_rules_in(repository, &index)?;
        let tip = published.or(fork_point);
        let root = match (tip, warm) {
            (Some(tip), Some(warm)) if warm.commit == tip => warm.root,
            (Some(tip), _) => Folder::read(&mut objects, repository.find_commit(tip)?.tree_id())?,
            (None, _) => Folder::default(),
        };
        Ok(Self {
            is_checked_out: head_ref(repository.path())? == name,
            keeps_modes: repository.config()?.get_bool("core.fileMode").unwrap_or(true),
            repository,
            objects,
            index,
            name,
            published,
            tip,
            root,
            originals: BTreeMap::new(),
            has_changes: false,
            committer: None,
        })
    }

    pub fn is_unborn(&self) -> bool {
        self.tip.is_none()
    }

    pub fn can_hold(&mut self, path: &str) -> Result<bool, GitError> {
        self.root.can_hold(&mut self.objects, path)
    }

    pub fn get(&mut self, path: &str) -> Result<Option<Entry>, GitError> {
        if self.can_hold(path)? { self.root.get(&mut self.objects, path) } else { Ok(None) }
    }

    pub fn content(&mut self, entry: Entry) -> Result<Bytes, GitError> {
        self.objects.read(entry.id)
    }

    /// Applies the repository's rules for line ends and modes. Stores nothing.
    pub fn blob(&mut self, path: &str, content: Bytes, executable: bool) -> Result<Blob, GitError> {
        let old = self.get(path)?;
        let content = attributes::normalize_line_ends(self.repository, path, content, || {
            old.map_or(Ok(false), |old| Ok(attributes::has_crlf(&self.objects.read(old.id)?)))
        })?;
        let was_executable = old.is_some_and(|old| old.mode == Entry::EXECUTABLE);
        let executable = if self.keeps_modes { executable } else { was_executable };
        let mode = if executable { Entry::EXECUTABLE } else { Entry::PLAIN };
        let id = self.objects.id(Kind::Blob, &content)?;
        Ok(Blob { entry: Entry { id, mode }, content, replaces: old.map(|old| old.id) })
    }

    pub fn store(&mut self, blob: Blob) -> Result<Entry, GitError> {
        self.objects.write(Kind::Blob, blob.content, blob.replaces)?;
        Ok(blob.entry)
    }

    /// Changes a path in the next commit.
    pub fn set(&mut self, path: &str, entry: Option<Entry>) -> Result<(), GitError> {
        let old = self.get(path)?;
        if old == entry {
            return Ok(());
        }
        if !self.originals.contains_key(path) {
            attributes::refuse_filter(self.repository, path)?;
            self.originals.insert(path.to_owned(), old);
        }
        self.has_changes = true;
        self.root.set(&mut self.objects, path, entry)
    }

    /// Commits what was set, if that changed anything.
    pub fn commit(&mut self, message: &Message) -> Result<(), GitError> {
        if std::mem::take(&mut self.has_changes) {
            let text = message.encode(self.root.write(&mut self.objects)?, self.tip);
            self.tip = Some(self.objects.write(Kind::Commit, text.into(), None)?);
            self.committer = Some(message.committer());
        }
        Ok(())
    }

    /// Moves the ref and the index to the new commits, if there are any.
    pub fn publish(mut self) -> Result<Option<Tip>, GitError> {
        let (Some(commit), Some(committer)) = (self.tip, self.committer.take()) else {
            return Ok(None);
        };
        let mut files = Vec::with_capacity(self.originals.len());
        for path in std::mem::take(&mut self.originals).into_keys() {
            let file = self.get(&path)?.map(|entry| (Id(entry.id), entry.mode));
            files.push((path, file));
        }
        self.objects.sync()?;
        drop(self.index);
        let old = self.published.map(Id);
        let update = Update { branch: self.name, old, new: Id(commit), committer, files };
        update.apply(self.repository)?;
        Ok(Some(Tip { commit, root: self.root }))
    }

    /// Whether a person has staged a change to the path.
    pub fn is_staged(&mut self, path: &str) -> Result<bool, GitError> {
        Ok(self.is_checked_out && self.index.get(path) != self.original(path)?)
    }

    /// Whether the branch is checked out, and the working tree has this content at the path.
    pub fn is_on_disk(&mut self, path: &str, entry: Option<Entry>) -> Result<bool, GitError> {
        let Some(root) = self.repository.workdir().filter(|_| self.is_checked_out) else {
            return Ok(false);
        };
        let file = root.join(path);
        let content = if file.is_file() { fs::read(file).ok() } else { None };
        let blob = content.map(|content| self.blob(path, content.into(), false)).transpose()?;
        Ok(blob.map(|blob| blob.entry.id) == entry.map(|entry| entry.id))
    }

    /// Whether others' commits since `baseline` changed the path, and left it as it is on disk.
    pub fn is_settled_since(
        &mut self,
        path: &str,
        baseline: Option<Oid>,
    ) -> Result<bool, GitError> {
        let original = self.original(path)?;
        if let Some(baseline) = baseline.and_then(|id| self.repository.find_commit(id).ok()) {
            let before = found(baseline.tree()?.get_path(Path::new(path)))?;
            if before.map(|entry| entry.id()) == original.map(|entry| entry.id) {
                return Ok(false);
            }
        }
        self.is_on_disk(path, original)
    }

    fn original(&mut self, path: &str) -> Result<Option<Entry>, GitError> {
        match self.originals.get(path) {
            Some(&original) => Ok(original),
            None => self.get(path),
        }
    }
}
