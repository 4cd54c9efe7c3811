//! Parts: the bytes of a record that the chain covers only through a salted digest.

use bytes::Bytes;
use cartographer_schemas::ids::Hash;
use serde::{Deserialize, Serialize};

use super::{Defect, LogError, Position, signing};

pub const SALT_BYTES: usize = 16;
/// Shorter parts gain too little from compression to pay for it.
const COMPRESS_BYTES_MIN: usize = 512;
/// LZ4 cannot shrink its input further than this, so a larger claimed size is false.
const LZ4_RATIO_MAX: usize = 256;

const RAW: u64 = 0;
const LZ4: u64 = 1;

/// What a part holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A CBOR `Summary`.
    Summary = 0,
    /// A call's arguments as JSON.
    Arguments = 1,
    /// A write's reason as text.
    Reason = 2,
    /// A write's result as JSON.
    Result = 3,
    /// A file, a `log.md` entry or a state value.
    Content = 4,
}

/// A part ready to be appended.
pub struct Part {
    pub(super) role: Role,
    pub(super) encoding: u64,
    pub(super) digest: Hash,
    /// The salt, then the encoded data.
    pub(super) stored: Vec<u8>,
}

impl Part {
    pub(super) fn new(role: Role, data: &[u8], salt: [u8; SALT_BYTES]) -> Self {
        // Summaries stay raw so that a verifier needs no decompressor.
        let packed = (role != Role::Summary && data.len() >= COMPRESS_BYTES_MIN)
            .then(|| lz4_flex::block::compress_prepend_size(data))
            .filter(|packed| packed.len() < data.len());
        let stored = [&salt, packed.as_deref().unwrap_or(data)].concat();
        let encoding = if packed.is_some() { LZ4 } else { RAW };
        Self { role, encoding, digest: signing::hash(&stored), stored }
    }
}

/// Where a part lies, and how to check and decode it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartRef {
    /// Where its salt starts.
    pub position: Position,
    /// The length of the salt and the encoded data.
    pub len: u32,
    /// Its index in its record.
    pub index: u32,
    /// How its data is encoded.
    pub encoding: u64,
    /// The digest in the envelope.
    pub digest: Hash,
}

impl PartRef {
    /// Checks stored bytes against the digest. `false` means that they were erased.
    pub fn check(&self, stored: &[u8]) -> Result<bool, Defect> {
        if stored.len() < SALT_BYTES || stored.len() != self.len as usize {
            Err(Defect::Missing)
        } else if signing::hash(stored) == self.digest {
            Ok(true)
        } else if stored.iter().all(|&byte| byte == 0) {
            Ok(false)
        } else {
            Err(Defect::PartAltered(self.index))
        }
    }

    /// Checks and decodes stored bytes. `None` means that they were erased.
    pub fn open(&self, stored: &[u8]) -> Result<Option<Bytes>, LogError> {
        let damaged = |defect| LogError::DamagedAt { at: self.position, defect };
        if !self.check(stored).map_err(damaged)? {
            return Ok(None);
        }
        let data = &stored[SALT_BYTES..];
        match self.encoding {
            RAW => Ok(Some(Bytes::copy_from_slice(data))),
            LZ4 => decompress(data).map(Some).ok_or_else(|| damaged(Defect::Malformed)),
            other => Err(LogError::Unsupported(format!("part encoding {other}"))),
        }
    }
}

fn decompress(data: &[u8]) -> Option<Bytes> {
    let (size, block) = lz4_flex::block::uncompressed_size(data).ok()?;
    if size > block.len() * LZ4_RATIO_MAX {
        return None;
    }
    lz4_flex::block::decompress(block, size).ok().map(Bytes::from)
}
