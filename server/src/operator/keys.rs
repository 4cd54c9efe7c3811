//! `audit checkpoint` and `audit key`: what a log is verified against from outside.

use std::path::Path;

use cartographer_engine::log::signing;
use cartographer_schemas::bundle::SignedHead;
use cartographer_schemas::ids::PublicKey;
use serde::Serialize;

use super::{Progress, settle, sound_chain, sync_head, trace, trace_whole};
use crate::folder::Folder;
use crate::home::Home;
use crate::{Error, Lifetime, Settings, owner};

/// A change of key.
#[derive(Debug, Serialize)]
pub struct Rotated {
    /// The key that signed until now.
    pub previous: PublicKey,
    /// The key that signs from now on.
    pub public_key: PublicKey,
}

/// The last signed head of a log that checks out. This takes no lock and needs no key.
pub fn checkpoint(settings: &Settings, progress: &dyn Progress) -> Result<SignedHead, Error> {
    let folder = Folder::locate(settings)?;
    let lineage = trace_whole(&folder, &Home::find()?, &[], progress)?;
    let chain = sound_chain(&lineage)?;
    sync_head(&folder, chain)?;
    Ok(chain.signed_head(&lineage.opened.log)?)
}

/// The configured key, else the KB's if this user trusts it, else the user's own.
/// A log's word alone is never taken, or a forged log would verify against the answer.
pub fn public_key(settings: &Settings) -> Result<PublicKey, Error> {
    if let Some(configured) = settings.configured_public_key() {
        return Ok(configured);
    }
    let home = Home::find()?;
    let lineage = Folder::locate(settings).and_then(|folder| trace(&folder)).ok();
    match lineage.and_then(|it| it.opened.scan.chain).map(|chain| chain.key()) {
        Some(logged) if home.trusted_keys().contains(&logged) => return Ok(logged),
        Some(_) => tracing::warn!(
            "this is your own key; the KB's log is signed by one that you do not trust"
        ),
        None => {}
    }
    Ok(signing::public_key(&home.signing_key()?))
}

/// Replaces the user's key, and hands the KB over to the new one. Other KBs follow as they start.
pub fn rotate_key(settings: &Settings, progress: &dyn Progress) -> Result<Rotated, Error> {
    let home = Home::find()?;
    if let Some(configured) = settings.configured_public_key() {
        return Err(is_configured(&home, configured));
    }
    let folder = match Folder::locate(settings) {
        Ok(folder) => folder,
        Err(Error::NotAKb(path)) if path == Path::new(".") => {
            return home
                .rotate_key()
                .map(|(previous, public_key)| Rotated { previous, public_key });
        }
        Err(error) => return Err(error),
    };
    let lock = owner::take_over(&folder)?;
    let lineage = trace_whole(&folder, &home, &[], progress)?;
    let previous = sound_chain(&lineage)?.key();
    if home.key_for(previous).is_none() {
        return Err(if lineage.standing.known().is_some_and(|it| it.key_is_configured) {
            is_configured(&home, previous)
        } else {
            let action = "Bring it back, or accept the loss with `cartographer recover`.";
            Error::unavailable("the log's key is not here to endorse a new one", action)
        });
    }
    // After a crash from here on, the next start hands the log over.
    let (_, public_key) = home.rotate_key()?;
    settle(&folder, &lock, settings, lineage.resume(&folder, &home, settings, Lifetime::Command)?)?;
    Ok(Rotated { previous, public_key })
}

fn is_configured(home: &Home, public_key: PublicKey) -> Error {
    let action = format!(
        "To change it, save its seed as {}, set audit.key_seed or CARTOGRAPHER_AUDIT_KEY to a new one, \
         and restart the server: the old key then endorses the new.",
        home.retired_path(public_key).display()
    );
    Error::unavailable("the key is configured, so it is not Cartographer's to replace", &action)
}
