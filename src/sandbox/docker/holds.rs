//! Keeps images from being removed while they are in use.
//!
//! Within a state folder, whoever uses an image shares a lock on one byte of a file, and clean-up needs that byte for
//! itself. Between state folders, each has its own [tag](super::tags) on the image.

use std::{
    fs::File,
    io,
    ops::{Deref, Range},
    path::PathBuf,
    sync::Arc,
};

use bollard::models::ImageInspect;
use nix::{
    fcntl::{FcntlArg, fcntl},
    libc,
};
use tokio::task::block_in_place;

use super::Runtime;
use crate::{
    engine::{
        Engine, EngineError,
        tags::{Day, Kind, Parents, Subject, Tag},
    },
    model::{Error, image::Pin},
    sandbox::Sandboxes,
    state::unwritable,
};

const LOCKS: &str = "images.lock";
/// A tag lasts this much longer than it must, so that it is not renewed at each use.
const SPARE_DAYS: u32 = 7;

/// A state folder, as a user of the engine's images.
#[derive(Debug, Clone)]
pub struct Holder {
    pub instance: String,
    locks: PathBuf,
    uids: Range<u32>,
    /// How long an image is kept after its last use.
    days: u32,
}

/// While this lives, the state folder keeps one image, its runtime layer and the image that it is built on.
#[derive(Debug)]
pub struct Hold {
    pub holder: Holder,
    locks: File,
}

impl Sandboxes {
    pub fn holder(&self, days: u16) -> Result<Holder, Error> {
        let (state, uids) = (&self.opener.state, &self.opener.uids);
        Ok(Holder {
            instance: uids.instance()?,
            locks: state.path().join(LOCKS),
            uids: uids.range(),
            days: days.into(),
        })
    }
}

impl Holder {
    /// Everything that running in this image needs.
    pub fn subjects_of(&self, pin: &Pin) -> Vec<Subject> {
        let mut subjects = vec![Subject::of(&pin.id), Subject::of(&Runtime::key_for(&pin.id, &self.uids))];
        if let Some(environment) = &pin.environment {
            subjects.push(Subject::of(&environment.stock_image));
        }
        subjects
    }

    /// Waits if one of its images is being removed.
    pub fn hold(&self, pin: Pin) -> Result<HeldImage, Error> {
        let hold = Hold { holder: self.clone(), locks: self.open_locks()? };
        for subject in self.subjects_of(&pin) {
            hold.share(subject)?;
        }
        Ok(HeldImage { pin, hold: Arc::new(hold) })
    }

    /// Holds the image that a record names. The record may go before the hold is taken, so it is read again after.
    pub fn hold_recorded(&self, read: impl Fn() -> Result<Option<Pin>, Error>) -> Result<Option<HeldImage>, Error> {
        while let Some(pin) = read()? {
            let pin = self.hold(pin)?;
            if read()?.is_some_and(|again| again.id == pin.id) {
                return Ok(Some(pin));
            }
        }
        Ok(None)
    }

    /// None if it is in use. Otherwise nobody can begin to use it until the file is dropped.
    pub fn lock_if_unused(&self, subject: Subject) -> Result<Option<File>, Error> {
        let locks = self.open_locks()?;
        Ok(fcntl(&locks, FcntlArg::F_OFD_SETLK(&byte(subject, libc::F_WRLCK))).is_ok().then_some(locks))
    }

    fn open_locks(&self) -> Result<File, Error> {
        File::options().read(true).append(true).create(true).open(&self.locks).map_err(unwritable(&self.locks))
    }

    /// Gives the image this state folder's tag, unless it has one that lasts long enough.
    pub async fn tag(
        &self,
        engine: &Engine,
        image: &ImageInspect,
        kind: Kind,
        subject: Subject,
    ) -> Result<(), EngineError> {
        let is_for_this_use = |tag: &Tag| tag.kind == kind || (tag.kind.is_a_pin() && kind.is_a_pin());
        let mut earlier = Tag::all_on(image);
        earlier.retain(is_for_this_use);
        // A stock image stays one, whoever else pins it.
        let kind = earlier.iter().map(|tag| tag.kind).fold(kind, Kind::min);
        earlier.retain(|tag| tag.holder == self.instance && tag.subject == subject);
        if earlier.iter().any(|tag| tag.kind == kind && tag.until >= Day::from_now(self.days)) {
            return Ok(());
        }
        let tag = Tag { kind, holder: self.instance.clone(), subject, until: Day::from_now(self.days + SPARE_DAYS) };
        engine.add_tag(image.id.as_deref().unwrap_or_default(), &tag.to_string()).await?;
        for old in earlier {
            engine.remove_tag(&old.to_string(), Parents::Keep).await?;
        }
        Ok(())
    }
}

impl Hold {
    /// For an image that is about to be made, and so has no ID yet. If nothing removes the tag, the next clean-up
    /// after this hold has ended does.
    pub fn provisional_tag(&self, kind: Kind) -> Result<Tag, Error> {
        let subject = Subject(fastrand::u64(..));
        self.share(subject)?;
        Ok(Tag { kind, holder: self.holder.instance.clone(), subject, until: Day::from_now(SPARE_DAYS) })
    }

    fn share(&self, subject: Subject) -> Result<(), Error> {
        let shared = byte(subject, libc::F_RDLCK);
        fcntl(&self.locks, FcntlArg::F_OFD_SETLK(&shared))
            .or_else(|_| block_in_place(|| fcntl(&self.locks, FcntlArg::F_OFD_SETLKW(&shared))))
            .map(drop)
            .map_err(|error| unwritable(&self.holder.locks)(io::Error::from(error)))
    }
}

fn byte(subject: Subject, kind: libc::c_int) -> libc::flock {
    let l_start = (subject.0 >> 2).cast_signed();
    libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start, l_len: 1, l_pid: 0 }
}

/// A pinned image that this process uses, and that is therefore not removed.
#[derive(Debug, Clone)]
pub struct HeldImage {
    pub pin: Pin,
    pub hold: Arc<Hold>,
}

impl Deref for HeldImage {
    type Target = Pin;

    fn deref(&self) -> &Pin {
        &self.pin
    }
}

impl Pin {
    /// A pin becomes `Kind::Stock` only when it is made, since an older one may be shared by state folders that have
    /// no tag to show for it.
    pub fn kind(&self) -> Kind {
        if self.environment.is_some() { Kind::Project } else { Kind::Pinned }
    }

    pub fn missing(&self) -> Error {
        let Self { name, id, environment, .. } = self;
        let remedy = match (environment, &self.built) {
            (Some(_), _) => "Run `reprove env build`.".into(),
            (None, Some(_)) => format!("Run `reprove image build {name}`."),
            (None, None) => format!("Run `reprove image pin {name} REFERENCE`."),
        };
        Error::no_image(format!("The image `{name}` is pinned to {id}, which the engine does not have. {remedy}"))
    }
}
