//! The form of what the projection keeps on disk: a checksum, then postcard.

use git2::Oid;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Part of the checksum, so that another version's file reads as damaged.
const VERSION: &str = "cartographer git projection 1";

/// A git object id that can be saved.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Id(pub Oid);

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_bytes().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Oid::from_bytes(&Vec::deserialize(deserializer)?).map(Self).map_err(Error::custom)
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    let body = postcard::to_stdvec(value).expect("every sequence has a known length");
    [&blake3::derive_key(VERSION, &body)[..], &body].concat()
}

/// `None` if the bytes are damaged or of another version.
pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (checksum, body) = bytes.split_first_chunk()?;
    (*checksum == blake3::derive_key(VERSION, body)).then(|| postcard::from_bytes(body).ok())?
}
