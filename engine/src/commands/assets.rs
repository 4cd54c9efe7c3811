//! `asset_write` and `asset_delete`.

use base64::prelude::{BASE64_STANDARD, Engine};
use cartographer_schemas::limits::ASSET_BYTES_MAX;
use cartographer_schemas::tools::assets::{Asset, AssetDelete, AssetDeleted, AssetWrite, Encoding};
use cartographer_schemas::{Code, Failure};

use super::precondition;
use crate::queries::assets::Slot;
use crate::wiki::{Draft, File};

/// Creates an asset, or replaces the version that `if_match` names.
pub fn write(draft: &mut Draft, args: AssetWrite) -> Result<Asset, Failure> {
    let slot = Slot::new(draft, &args.concept_id, &args.path)?;
    let content = decode(args.content, args.encoding.unwrap_or_default())?;
    if content.len() > ASSET_BYTES_MAX {
        return Err(Failure::too_large("the asset", content.len(), ASSET_BYTES_MAX));
    }
    let path = match (slot.find(), args.if_match.filter(|it| !it.is_empty())) {
        (Some(old), Some(if_match)) => check(&slot, old, &if_match).map(|_| old.path().into())?,
        (Some(old), None) => return Err(already_exists(slot.describe(old)?)),
        (None, Some(_)) => return Err(precondition::stale_create(&slot.id())),
        (None, None) => draft.place(&slot.id(), "")?,
    };
    let file = draft.put_with(&path, content.into(), args.executable, None)?;
    Slot::new(draft, &args.concept_id, &args.path)?.describe(&file)
}

/// Deletes the version of an asset that `if_match` names.
pub fn delete(draft: &mut Draft, args: &AssetDelete) -> Result<AssetDeleted, Failure> {
    let slot = Slot::new(draft, &args.concept_id, &args.path)?;
    let file = slot.require()?.clone();
    let Asset { path, .. } = check(&slot, &file, &args.if_match)?;
    draft.remove(file.path());
    Ok(AssetDeleted { path, status: "deleted" })
}

/// The asset as it is, unless that is not the version which the caller saw.
fn check(slot: &Slot, file: &File, if_match: &str) -> Result<Asset, Failure> {
    let asset = slot.describe(file)?;
    match asset.sha256.eq_ignore_ascii_case(if_match.trim()) {
        true => Ok(asset),
        false => Err(precondition::stale(file, &asset.sha256)),
    }
}

fn already_exists(Asset { path, sha256, .. }: Asset) -> Failure {
    let message = format!("asset {path} already exists, with sha256 {sha256}");
    let action = "To replace it, send that as if_match; or choose another path.";
    Failure::new(Code::AlreadyExists, message, action).with("sha256", sha256)
}

fn decode(mut content: String, encoding: Encoding) -> Result<Vec<u8>, Failure> {
    if encoding == Encoding::Text {
        return Ok(content.into());
    }
    // The `base64` program wraps its lines.
    content.retain(|it| !it.is_ascii_whitespace());
    BASE64_STANDARD.decode(content).map_err(|error| {
        let action = "Use the standard alphabet, with padding.";
        Failure::invalid(format!("`content` is not base64: {error}"), action)
    })
}
