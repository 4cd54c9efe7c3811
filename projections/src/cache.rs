//! Disposable files. One that is missing, torn or from another version simply reads as absent.

use std::path::Path;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Changes with every release, because what is cached depends on how pages are parsed.
const VERSION: &str = concat!("cartographer cache 1 ", env!("CARGO_PKG_VERSION"));

/// Replaces a cache file, without syncing it.
pub fn save_bytes(path: &Path, mut bytes: Vec<u8>) -> io::Result<()> {
    bytes.extend(checksum(&bytes));
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let staged = path.with_added_extension("new");
    fs::write(&staged, bytes)?;
    fs::rename(staged, path)
}

/// What [`save_bytes`] saved.
pub fn load_bytes(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = fs::read(path).ok()?;
    let stored = bytes.split_off(bytes.len().checked_sub(blake3::OUT_LEN)?);
    (stored == checksum(&bytes)).then_some(bytes)
}

/// Saves a value.
pub fn save(path: &Path, value: &impl Serialize) -> io::Result<()> {
    save_bytes(path, postcard::to_stdvec(value).map_err(io::Error::other)?)
}

/// What [`save`] saved.
pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    postcard::from_bytes(&load_bytes(path)?).ok()
}

fn checksum(bytes: &[u8]) -> [u8; blake3::OUT_LEN] {
    blake3::derive_key(VERSION, bytes)
}
