//! Tags the images that this state folder needs, and lets the engine remove those that no state folder does.

use std::{collections::HashSet, fs, time::Duration};

use bollard::models::ImageInspect;
use tokio::time::sleep;

use super::images::ImageCatalog;
use crate::{
    engine::{
        Engine,
        tags::{Kind, Parents, Subject, Tag},
    },
    images::{Owner, ProjectRecord},
    model::{Error, image::Pin},
    sandbox::docker::{Holder, LayerRecord, is_on_top, layers_of},
    state::{is_older, unwritable},
};

/// Removing a large image takes a while.
const PATIENCE: Duration = Duration::from_secs(300);
/// The engine removes a finished sandbox by itself, a moment after its command has ended, and keeps its image until then.
const REMOVAL_TRIES: u32 = 15;
const BETWEEN_TRIES: Duration = Duration::from_millis(200);

impl ImageCatalog {
    pub(super) fn holder(&self) -> Result<Holder, Error> {
        self.hosts.sandboxes.holder(self.settings.current().config.retention.days.get())
    }

    /// Applies the configured retention. A failure costs only disk space, so it is logged.
    pub(super) async fn retain_images(&self) {
        match self.remove_unused_images(self.settings.max_age(None), |_| true).await {
            // A cluster whose images are published needs no engine.
            Err(error) if self.hosts.cluster.is_some() => tracing::debug!(%error, "cannot clean up images"),
            Err(error) => tracing::warn!(%error, "cannot clean up images"),
            Ok(_) => {}
        }
    }

    /// Gives up these owners' project images that have not been used for `max_age`, and then every image that nothing
    /// needs. Returns how many images the engine deleted.
    pub(super) async fn remove_unused_images(
        &self,
        max_age: Duration,
        includes: impl Fn(Owner) -> bool,
    ) -> Result<u64, Error> {
        let (engine, holder) = (self.hosts.engine()?, self.holder()?);
        for pin in self.pins.all()? {
            self.tag_image(&pin).await?;
        }
        for record in ProjectRecord::all(&self.state) {
            self.tag_project_image(&record).await?;
            if includes(record.owner) && is_older(&record.path, max_age) {
                self.forget_if_unused(&holder, &record, max_age).await?;
            }
        }
        let mut tags = engine.tags(Tag::ANY).await?;
        tags.sort_by_key(|(tag, _)| tag.kind);
        let (needed, mut deleted) = (self.needed(&holder)?, 0);
        let is_kept = |tag: &Tag| tag.holder == holder.instance && needed.contains(&tag.subject);
        let kept_image = tags.iter().find(|(tag, _)| is_kept(tag) && tag.kind.is_a_pin()).map(|(_, id)| id.as_str());
        let engine = engine.with_patience(engine.patience().max(PATIENCE));
        for (tag, id) in tags.iter().filter(|(tag, _)| !is_kept(tag)) {
            if tag.holder == holder.instance {
                // It may have been pinned again before the lock was taken.
                if let Some(_lock) = holder.lock_if_unused(tag.subject)?
                    && !self.needed(&holder)?.contains(&tag.subject)
                {
                    deleted += self.release(&engine, tag, id, kept_image).await?;
                }
            } else if tag.has_lapsed() {
                if tag.kind.is_a_pin() {
                    engine.keep_for_the_idle(id).await?;
                }
                deleted += self.release(&engine, tag, id, None).await?;
            }
        }
        for record in LayerRecord::all(&self.state) {
            if !needed.contains(&record.subject())
                && let Some(_lock) = holder.lock_if_unused(record.subject())?
            {
                deleted += u64::from(record.remove_if_stale(&engine, self.settings.max_age(None)).await?);
            }
        }
        Ok(deleted)
    }

    /// Returns the image as it was before, if the engine has it.
    pub(super) async fn tag_image(&self, pin: &Pin) -> Result<Option<ImageInspect>, Error> {
        let (engine, holder) = (self.hosts.engine()?, self.holder()?);
        let Some(image) = engine.image(&pin.id).await? else { return Ok(None) };
        holder.tag(&engine, &image, pin.kind(), Subject::of(&pin.id)).await?;
        // Removing a project image prunes its parents, down to the first that has a tag.
        if let Some(environment) = &pin.environment
            && let Some(base) = engine.image(&environment.stock_image).await?
        {
            holder.tag(&engine, &base, Kind::Pinned, Subject::of(&environment.stock_image)).await?;
        }
        Ok(Some(image))
    }

    /// Also takes over an image that the first release built, which tagged each step by builder and digest.
    pub(super) async fn tag_project_image(&self, record: &ProjectRecord) -> Result<(), Error> {
        let Some(pin) = record.read()? else { return Ok(()) };
        let (Some(image), Some(environment)) = (self.tag_image(&pin).await?, &pin.environment) else { return Ok(()) };
        if !Tag::all_on(&image).is_empty() {
            return Ok(());
        }
        // That release recorded no use, so the image's time starts now.
        record.mark_used();
        let (engine, repository) = (self.hosts.engine()?, Kind::Project.repository());
        for step in ["debian", &pin.name] {
            let name = format!("{repository}:{}-{:.16}-{step}", environment.builder_uid, environment.digest);
            if engine.image(&name).await?.is_some_and(|tagged| layers_of(&image).starts_with(layers_of(&tagged))) {
                engine.remove_tag(&name, Parents::Keep).await?;
            }
        }
        Ok(())
    }

    async fn forget_if_unused(&self, holder: &Holder, record: &ProjectRecord, age: Duration) -> Result<(), Error> {
        // Which image a request needs is known only once it runs.
        let callers = self.store.callers_in_queue().await?;
        let may_be_awaited = match record.owner {
            Owner::Caller(uid) => callers.contains(&uid),
            Owner::Everyone => !callers.is_empty(),
        };
        if !may_be_awaited
            && let Some(pin) = record.read()?
            && let Some(_lock) = holder.lock_if_unused(Subject::of(&pin.id))?
            && is_older(&record.path, age)
        {
            fs::remove_file(&record.path).map_err(unwritable(&record.path))?;
        }
        Ok(())
    }

    /// A record that cannot be read is an error, since any image may be the one that it names.
    fn needed(&self, holder: &Holder) -> Result<HashSet<Subject>, Error> {
        Ok(self.all_images()?.iter().flat_map(|pin| holder.subjects_of(pin)).collect())
    }

    /// Returns how many images went with the tag. `kept_image` is one that keeps a tag of this state folder.
    async fn release(&self, engine: &Engine, tag: &Tag, id: &str, kept_image: Option<&str>) -> Result<u64, Error> {
        let Some(image) = engine.image(id).await? else { return Ok(0) };
        let (name, is_last) = (tag.to_string(), image.repo_tags.as_ref().is_none_or(|tags| tags.len() <= 1));
        // Untagged, it would stay for the sake of the image above it, and no later clean-up would find it.
        let goes_first = |above: &Tag| above.kind < tag.kind && !above.kind.is_a_pin();
        if is_last && engine.tags_on_children_of(id).await?.iter().any(goes_first) {
            return Ok(0);
        }
        let mut deleted = 0;
        let parents = match tag.kind {
            Kind::Runtime if is_last => return Ok(remove_layer(engine, &name).await?.into()),
            Kind::Runtime => Parents::Keep,
            Kind::Pinned if is_last => {
                // Removing the last tag would delete the image. Moving the tag leaves that to `docker image prune`.
                let Some(other) = kept_image else { return Ok(0) };
                engine.add_tag(other, &name).await?;
                Parents::Keep
            }
            Kind::Pinned => Parents::Keep,
            Kind::Project | Kind::Stock => {
                // The engine deletes no image that another is built on.
                for record in LayerRecord::all(&self.state).into_iter().filter(|_| is_last) {
                    // A tagged layer is in use, on another image that has the same files.
                    let untagged = record.image(engine).await?.filter(|layer| Tag::all_on(layer).is_empty());
                    if untagged.is_some_and(|layer| is_on_top(&layer, &image)) {
                        deleted += u64::from(record.remove_if_stale(engine, Duration::ZERO).await?);
                    }
                }
                Parents::Prune
            }
        };
        Ok(deleted + u64::from(engine.remove_tag(&name, parents).await?))
    }
}

/// Returns whether the engine deleted the image.
async fn remove_layer(engine: &Engine, tag: &str) -> Result<bool, Error> {
    for _ in 0..REMOVAL_TRIES {
        let is_deleted = engine.remove_tag(tag, Parents::Keep).await?;
        if is_deleted || engine.image(tag).await?.is_none() {
            return Ok(is_deleted);
        }
        sleep(BETWEEN_TRIES).await;
    }
    Ok(false)
}
