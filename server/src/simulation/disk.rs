//! A disk that fails, and that knows what a power cut could do to it.
//!
//! Every change is really made, in a scratch folder, so reads see what a page cache would show.
//! Beside that it keeps what is durable and what is only waiting, and a power cut rebuilds the
//! folder from the first and a random share of the second.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cartographer_engine::disk::{Disk, RealDisk};
use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use rustix::fs::RenameFlags;
use rustix::io::Errno;

const SECTOR_BYTES: usize = 512;
const ROOT: NodeId = 0;

type NodeId = usize;
/// A name in a folder.
type Entry = (NodeId, String);

/// A file or a folder.
#[derive(Default)]
struct Node {
    is_folder: bool,
    durable: Vec<u8>,
    waiting: Vec<Change>,
}

enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

/// One atomic change of names. Syncing any folder that it touches makes it durable.
struct Naming {
    entries: Vec<(Entry, Option<NodeId>)>,
    is_durable: bool,
}

/// What goes wrong next.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    /// One operation in this many fails; 0 for none.
    pub one_in: u32,
    /// Operations left until the process dies and all of them fail.
    pub fuse: Option<u32>,
}

/// A step that the disk leaves out, as if the code had, to show that the simulation would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    FileSync,
    FolderSync,
    /// A file is replaced without a look at what was there.
    CheckBeforeReplacing,
}

pub struct State {
    pub omission: Option<Omission>,
    root: PathBuf,
    random: Rng,
    nodes: Vec<Node>,
    by_inode: HashMap<u64, NodeId>,
    namings: Vec<Naming>,
    pub faults: Faults,
    /// A person's edit that lands just before the next sync.
    pub racing: Option<(PathBuf, Vec<u8>)>,
}

pub struct SimulatedDisk(Mutex<State>);

impl SimulatedDisk {
    /// Takes over the empty folder `root`.
    pub fn new(root: PathBuf, random: Rng) -> Self {
        let (nodes, by_inode, namings, faults) = Default::default();
        let mut state =
            State { root, random, nodes, by_inode, namings, faults, racing: None, omission: None };
        state.adopt(&state.root.clone());
        Self(Mutex::new(state))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// The state, unless this operation is to fail.
    fn begin(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.roll().map(|()| state)
    }
}

impl Disk for SimulatedDisk {
    fn create(&self, path: &Path, mode: u32) -> io::Result<File> {
        self.begin()?.create(path, mode)
    }

    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state();
        let was_dead = state.is_dead();
        let outcome = state.roll();
        let len = if outcome.is_ok() {
            bytes.len()
        } else {
            state.random.usize(..=bytes.len() * usize::from(!was_dead))
        };
        state.write(file, offset as usize, &bytes[..len]);
        outcome
    }

    fn truncate(&self, file: &File, len: u64) -> io::Result<()> {
        self.begin()?.node(file).waiting.push(Change::Truncate(len as usize));
        RealDisk.truncate(file, len)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        let mut state = self.state();
        if let Some((path, bytes)) = state.racing.take() {
            state.save_by_hand(&path, Some(&bytes));
        }
        let outcome = state.roll();
        let kind =
            if state.node(file).is_folder { Omission::FolderSync } else { Omission::FileSync };
        match outcome {
            Ok(()) if state.omission == Some(kind) => {}
            Ok(()) => state.sync(file),
            // Linux marks the pages clean, so they are never written unless they are dirtied again.
            Err(_) if !state.is_dead() => state.lose_waiting(file),
            Err(_) => {}
        }
        outcome
    }

    fn rename(&self, from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
        let mut state = self.begin()?;
        let is_blind = state.omission == Some(Omission::CheckBeforeReplacing);
        state.rename(from, to, if is_blind { RenameFlags::empty() } else { flags })
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let mut state = self.begin()?;
        RealDisk.remove_file(path).map(|()| state.renamed(&[path]))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.begin()?.create_dir(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.begin()?;
        let folder = File::open(path)?;
        RealDisk.remove_dir(path)?;
        // A folder cannot be gone from the disk while its files are still in it.
        state.sync(&folder);
        state.renamed(&[path]);
        Ok(())
    }
}

impl State {
    pub fn is_dead(&self) -> bool {
        self.faults.fuse == Some(0)
    }

    fn roll(&mut self) -> io::Result<()> {
        self.faults.fuse = self.faults.fuse.map(|fuse| fuse.saturating_sub(1));
        let fails = self.is_dead()
            || (self.faults.one_in > 0 && self.random.u32(..self.faults.one_in) == 0);
        if fails {
            trace!("  a disk operation fails");
            Err([Errno::IO, Errno::NOSPC][self.random.usize(..2)].into())
        } else {
            Ok(())
        }
    }

    fn adopt(&mut self, path: &Path) {
        let stat = fs::metadata(path).unwrap();
        self.by_inode.insert(stat.ino(), self.nodes.len());
        self.nodes.push(Node { is_folder: stat.is_dir(), ..Node::default() });
    }

    fn node(&mut self, file: &File) -> &mut Node {
        &mut self.nodes[self.by_inode[&file.metadata().unwrap().ino()]]
    }

    fn node_at(&self, path: &Path) -> Option<NodeId> {
        fs::metadata(path).ok().map(|stat| self.by_inode[&stat.ino()])
    }

    /// Notes what these paths name after one operation.
    fn renamed(&mut self, paths: &[&Path]) {
        let entry = |path: &&Path| {
            let name = path.file_name().unwrap().to_string_lossy().into_owned();
            ((self.node_at(path.parent().unwrap()).unwrap(), name), self.node_at(path))
        };
        trace!(
            "  naming {:?}",
            Vec::from_iter(paths.iter().map(|it| it.strip_prefix(&self.root).unwrap()))
        );
        self.namings.push(Naming { entries: paths.iter().map(entry).collect(), is_durable: false });
    }

    fn create(&mut self, path: &Path, mode: u32) -> io::Result<File> {
        let file = RealDisk.create(path, mode)?;
        self.adopt(path);
        self.renamed(&[path]);
        Ok(file)
    }

    fn create_dir(&mut self, path: &Path) -> io::Result<()> {
        RealDisk.create_dir(path)?;
        self.adopt(path);
        self.renamed(&[path]);
        Ok(())
    }

    fn write(&mut self, file: &File, offset: usize, bytes: &[u8]) {
        if !bytes.is_empty() {
            RealDisk.write(file, offset as u64, bytes).unwrap();
            trace!("  write of {} bytes at {offset}", bytes.len());
            self.node(file).waiting.push(Change::Write(offset, bytes.to_vec()));
        }
    }

    fn rename(&mut self, from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
        RealDisk.rename(from, to, flags).map(|()| self.renamed(&[from, to]))
    }

    fn sync(&mut self, file: &File) {
        let id = self.by_inode[&file.metadata().unwrap().ino()];
        trace!("  sync of node {id}");
        self.nodes[id].settle(&mut || true);
        // A journal commits in order, so whatever these names depended on comes with them.
        let mut depended_on = Vec::new();
        for naming in self.namings.iter_mut().rev() {
            naming.is_durable |= naming
                .entries
                .iter()
                .any(|(entry, _)| entry.0 == id || depended_on.contains(entry));
            if naming.is_durable {
                depended_on.extend(naming.entries.iter().map(|(entry, _)| entry.clone()));
            }
        }
    }

    fn lose_waiting(&mut self, file: &File) {
        let mut random = self.random.fork();
        self.node(file).settle(&mut || random.bool());
    }

    /// Saves or deletes a file as a careful editor does: atomically, durably, and without fail.
    pub fn save_by_hand(&mut self, path: &Path, bytes: Option<&[u8]>) {
        let folders: Vec<_> =
            path.ancestors().skip(1).take_while(|it| it.starts_with(&self.root)).collect();
        folders.iter().rev().for_each(|folder| _ = self.create_dir(folder));
        match bytes {
            Some(bytes) => {
                let staged = path.with_file_name(".swap");
                let file = self.create(&staged, 0o666).unwrap();
                self.write(&file, 0, bytes);
                self.sync(&file);
                self.rename(&staged, path, RenameFlags::empty()).unwrap();
            }
            None => _ = fs::remove_file(path).map(|()| self.renamed(&[path])),
        }
        folders.iter().for_each(|folder| self.sync(&File::open(folder).unwrap()));
    }

    /// Rebuilds the folder as a power cut might leave it. Files that never came through this disk go.
    pub fn cut_power(&mut self) {
        let mut random = self.random.fork();
        let kept_share = [0.0, 0.5, 0.9][random.usize(..3)];
        let mut keeps = || random.f32() < kept_share;
        let (mut names, mut dropped) = (BTreeMap::new(), Vec::new());
        for Naming { entries, is_durable } in std::mem::take(&mut self.namings) {
            if is_durable || (keeps() && !entries.iter().any(|(entry, _)| dropped.contains(entry)))
            {
                names.extend(entries);
            } else {
                dropped.extend(entries.into_iter().map(|(entry, _)| entry));
            }
        }
        let mut old = std::mem::take(&mut self.nodes);
        old.iter_mut().for_each(|node| node.settle(&mut keeps));
        let root = self.root.clone();
        fs::remove_dir_all(&root).and_then(|()| fs::create_dir(&root)).unwrap();
        self.by_inode.clear();
        self.adopt(&root);
        self.rebuild(&root, ROOT, &old, &names);
        self.nodes.iter_mut().for_each(|node| node.settle(&mut || true));
        self.namings.iter_mut().for_each(|naming| naming.is_durable = true);
    }

    fn rebuild(
        &mut self,
        folder: &Path,
        id: NodeId,
        old: &[Node],
        names: &BTreeMap<Entry, Option<NodeId>>,
    ) {
        for ((_, name), child) in names.range((id, String::new())..(id + 1, String::new())) {
            let Some((child, path)) = child.map(|child| (child, folder.join(name))) else {
                continue;
            };
            if old[child].is_folder {
                self.create_dir(&path).unwrap();
                self.rebuild(&path, child, old, names);
            } else {
                let file = self.create(&path, 0o666).unwrap();
                self.write(&file, 0, &old[child].durable);
            }
        }
    }
}

impl Node {
    /// Makes the waiting changes durable or lost, a sector at a time. A length that got there
    /// without its bytes leaves zeros.
    fn settle(&mut self, keeps: &mut dyn FnMut() -> bool) {
        for change in std::mem::take(&mut self.waiting) {
            match change {
                Change::Truncate(len) if keeps() => self.durable.truncate(len),
                Change::Truncate(_) => {}
                Change::Write(offset, bytes) => {
                    let (first, rest) =
                        bytes.split_at(bytes.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
                    let mut start = offset;
                    for sector in [first].into_iter().chain(rest.chunks(SECTOR_BYTES)) {
                        let (end, has_bytes) = (start + sector.len(), keeps());
                        if has_bytes || keeps() {
                            self.durable.resize(end.max(self.durable.len()), 0);
                        }
                        if has_bytes {
                            self.durable[start..end].copy_from_slice(sector);
                        }
                        start = end;
                    }
                }
            }
        }
    }
}
