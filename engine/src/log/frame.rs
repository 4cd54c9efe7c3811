//! Framing: a 24-byte header, then the envelope, the parts and the signature.
//!
//! The header is the magic and five little-endian `u32`s: the three lengths, the CRC-32 of the
//! body, and the CRC-32 of the header's first 20 bytes. The header has a checksum of its own so
//! that a damaged length cannot pass for a torn write.

use std::ops::Range;

use super::Defect;

pub const MAGIC: [u8; 4] = *b"\xC7LOG";
pub const HEADER_BYTES: usize = 24;

/// The lengths that a header declares.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    envelope: usize,
    parts: usize,
    signature: usize,
}

impl Shape {
    /// Reads the header at the start of `bytes`.
    pub fn read(bytes: &[u8]) -> Result<Self, Defect> {
        let header = bytes.first_chunk::<HEADER_BYTES>().ok_or(Defect::Missing)?;
        if header == &[0; HEADER_BYTES] {
            return Err(Defect::Missing);
        }
        if header[..4] != MAGIC || word(header, 5) != crc32fast::hash(&header[..20]) {
            return Err(Defect::Checksum);
        }
        Ok(Self::declared(header))
    }

    /// Reads the header, and checks that the whole frame is there and intact.
    pub fn check(bytes: &[u8]) -> Result<Self, Defect> {
        let shape = Self::read(bytes)?;
        let body = bytes.get(HEADER_BYTES..shape.len()).ok_or(Defect::Missing)?;
        if word(bytes, 4) == crc32fast::hash(body) { Ok(shape) } else { Err(Defect::Checksum) }
    }

    fn declared(header: &[u8]) -> Self {
        let len = |index| word(header, index) as usize;
        Self { envelope: len(1), parts: len(2), signature: len(3) }
    }

    pub fn len(self) -> usize {
        self.signature().end
    }

    pub fn envelope(self) -> Range<usize> {
        HEADER_BYTES..HEADER_BYTES + self.envelope
    }

    pub fn parts(self) -> Range<usize> {
        self.envelope().end..self.envelope().end + self.parts
    }

    pub fn signature(self) -> Range<usize> {
        self.parts().end..self.parts().end + self.signature
    }
}

/// Builds a frame, or `None` if it would be over 4 GiB.
pub fn build<'a>(
    envelope: &[u8],
    parts: impl Iterator<Item = &'a [u8]> + Clone,
    signature: &[u8],
) -> Option<Vec<u8>> {
    let parts_len: usize = parts.clone().map(|part| 4 + part.len()).sum();
    let len = HEADER_BYTES + envelope.len() + parts_len + signature.len();
    u32::try_from(len).ok()?;
    let mut frame = Vec::with_capacity(len);
    frame.extend(MAGIC);
    for word in [envelope.len(), parts_len, signature.len(), 0, 0] {
        frame.extend((word as u32).to_le_bytes());
    }
    frame.extend_from_slice(envelope);
    for part in parts {
        frame.extend((part.len() as u32).to_le_bytes());
        frame.extend_from_slice(part);
    }
    frame.extend_from_slice(signature);
    stamp_checksums(&mut frame);
    Some(frame)
}

/// Sets both checksums of a whole frame.
pub fn stamp_checksums(frame: &mut [u8]) {
    let body = crc32fast::hash(&frame[HEADER_BYTES..]);
    frame[16..20].copy_from_slice(&body.to_le_bytes());
    let header = crc32fast::hash(&frame[..20]);
    frame[20..24].copy_from_slice(&header.to_le_bytes());
}

/// Whether `bytes` are exactly one frame, if a damaged one. A crash leaves padding behind a torn
/// frame, so this is the last record of a stopped log gone bad.
pub fn is_one_frame(bytes: &[u8]) -> bool {
    bytes.len() > HEADER_BYTES
        && (Shape::declared(bytes).len() == bytes.len()
            || word(bytes, 4) == crc32fast::hash(&bytes[HEADER_BYTES..]))
}

/// The ranges of the frames that follow each other from the start of `bytes`, by headers alone.
pub fn split(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let end = start + Shape::read(&bytes[start..]).ok()?.len();
        (end <= bytes.len()).then(|| std::mem::replace(&mut start, end)..end)
    })
}

fn word(bytes: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|byte| bytes[4 * index + byte]))
}
