//! One process owns a KB, and every other forwards its calls to that one.
//!
//! Whoever takes the lock is the owner. A forwarder that loses its owner tries for the lock itself,
//! and repeats the call under the same id, so nothing is lost and nothing runs twice.

mod listener;
mod socket;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use cartographer_schemas::ids::CallId;
use cartographer_schemas::{Code, Failure};
use parking_lot::Mutex;

use crate::folder::{Folder, Lock};
use crate::{Error, Lifetime, Reply, Request, Settings, home};
use listener::Owner;
use socket::{Connection, Message};

/// Long enough for an owner to drain git, or for an operator's replay.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_millis(5);

/// A process's way to a KB, whoever owns it. Calls go through it one at a time.
pub struct Session {
    folder: Folder,
    settings: Settings,
    lifetime: Lifetime,
    link: Mutex<Option<Link>>,
}

enum Link {
    Own(Arc<Owner>),
    Remote(Connection),
}

impl Session {
    /// Finds the KB. If nobody owns it, start-up begins in the background.
    pub fn open(settings: Settings, lifetime: Lifetime) -> Result<Self, Error> {
        let session =
            Self { folder: Folder::locate(&settings)?, settings, lifetime, link: Mutex::new(None) };
        let is_blank = session.folder.is_blank();
        *session.link.lock() = session.attach()?;
        // Laying out a new KB takes a moment only, and a file saved meanwhile would get it adopted.
        if is_blank && session.fails_to_start() {
            session.close()?;
        }
        Ok(session)
    }

    fn attach(&self) -> Result<Option<Link>, Error> {
        Ok(match self.folder.try_lock()? {
            Some(lock) => Some(Link::Own(Owner::start(
                self.folder.clone(),
                lock,
                self.settings.clone(),
                self.lifetime,
            )?)),
            None => Connection::to_owner(&self.folder).map(Link::Remote),
        })
    }

    /// Waits for this process's start-up, and says whether it failed.
    pub fn fails_to_start(&self) -> bool {
        let owner = if let Some(Link::Own(owner)) = &*self.link.lock() {
            Some(owner.clone())
        } else {
            None
        };
        owner.is_some_and(|owner| owner.fails_to_start())
    }

    /// Runs a tool here, or has the owner run it.
    pub fn call(&self, mut request: Request) -> Result<Reply, Failure> {
        let mut link = self.link.lock();
        let mut unattached_since = None;
        // Once a write has been sent, only an answer can tell whether it ran.
        let unsure = |request: &Request, failure: Failure| match request.retry_id {
            Some(_) => failure.performed(None),
            None => failure,
        };
        loop {
            match &mut *link {
                Some(Link::Own(owner)) => {
                    let is_retry = request.retry_id.is_some();
                    match owner.call(request) {
                        Ok(Err(failure)) if is_retry && is_undecided(&failure) => {
                            return Err(failure.performed(None));
                        }
                        Ok(result) => return result,
                        Err(unserved) => request = *unserved,
                    }
                }
                Some(Link::Remote(connection)) => {
                    let is_write =
                        crate::tools::find(&request.tool).is_some_and(|tool| !tool.is_read_only);
                    request.retry_id =
                        request.retry_id.or(is_write.then(|| CallId(home::random())));
                    if let Ok(result) = connection.ask(&Message::Call(&request)) {
                        return result;
                    }
                }
                None => thread::sleep(RETRY_PAUSE),
            }
            if unattached_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                *link = None;
                return Err(unsure(&request, owner_is_silent().to_failure()));
            }
            *link = self.attach().map_err(|error| unsure(&request, error.to_failure()))?;
        }
    }

    /// Leaves. An owner first drains its projections and records a clean stop.
    pub fn close(&self) -> Result<(), Error> {
        if let Some(Link::Own(owner)) = self.link.lock().take() { owner.close() } else { Ok(()) }
    }
}

/// Whether a failure came before the write could be looked up among the earlier ones.
fn is_undecided(failure: &Failure) -> bool {
    matches!(failure.code, Code::Unavailable | Code::LogDamaged)
}

/// Takes the KB for an operator's command. Its owner steps down, and takes it back afterwards.
pub fn take_over(folder: &Folder) -> Result<Arc<Lock>, Error> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(lock) = folder.try_lock()? {
            return Ok(Arc::new(lock));
        }
        match Connection::to_owner(folder) {
            Some(mut connection) => _ = connection.ask(&Message::StepDown),
            None => thread::sleep(RETRY_PAUSE),
        }
    }
    Err(owner_is_silent())
}

fn owner_is_silent() -> Error {
    Error::unavailable(
        "another process holds the KB and does not answer this user",
        "Wait for its command to finish, or stop it.",
    )
}
