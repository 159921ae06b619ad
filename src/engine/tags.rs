//! The tags by which a state folder keeps the images that it uses.
//!
//! An engine deletes an image with its last tag, so it does the counting between state folders. A tag decides only
//! what is kept: what runs is always named by ID.

use std::{fmt, time::Duration};

use bollard::{
    models::{ImageInspect, ImageSummary},
    query_parameters::{ListImagesOptions, RemoveImageOptions, TagImageOptions},
};
use jiff::Timestamp;

use super::{Engine, EngineError};

/// What a tagged image is. Each kind is built on those after it, so this is the order of removal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Runtime,
    Project,
    /// Pinned, and made by reprove from its own base.
    Stock,
    /// Pinned, and not reprove's to delete.
    Pinned,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Runtime, Self::Project, Self::Stock, Self::Pinned];

    pub fn repository(self) -> &'static str {
        match self {
            Self::Runtime => "reprove-runtime",
            Self::Project => "reprove-env",
            Self::Stock => "reprove-stock",
            Self::Pinned => "reprove-pin",
        }
    }

    pub fn is_a_pin(self) -> bool {
        matches!(self, Self::Stock | Self::Pinned)
    }
}

/// The first 16 digits of an image's ID, or of a runtime layer's key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Subject(pub u64);

impl Subject {
    pub fn of(digest: &str) -> Self {
        let digits = digest.trim_start_matches("sha256:").get(..16).unwrap_or_default();
        Self(u64::from_str_radix(digits, 16).unwrap_or_default())
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// A date in UTC, as the number YYYYMMDD.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(u32);

impl Day {
    pub fn from_now(days: u32) -> Self {
        let time = Timestamp::now() + Duration::from_secs(86_400) * days;
        Self(time.strftime("%Y%m%d").to_string().parse().unwrap_or(u32::MAX))
    }
}

/// `REPOSITORY:HOLDER.SUBJECT.UNTIL`
#[derive(Debug, Clone, PartialEq)]
pub struct Tag {
    pub kind: Kind,
    /// The state folder's instance.
    pub holder: String,
    pub subject: Subject,
    /// Nothing tells the engine that a state folder has been deleted, so a tag lapses unless it is renewed.
    pub until: Day,
}

impl Tag {
    /// A pattern that every tag matches.
    pub const ANY: &str = "reprove-*";

    /// None for any other name.
    pub fn parse(reference: &str) -> Option<Self> {
        let (repository, name) = reference.split_once(':')?;
        let [holder, subject, until] = name.split('.').collect::<Vec<_>>().try_into().ok()?;
        let tag = Self {
            kind: Kind::ALL.into_iter().find(|kind| kind.repository() == repository)?,
            holder: holder.into(),
            subject: Subject::of(subject),
            until: Day(until.parse().ok()?),
        };
        (tag.to_string() == reference).then_some(tag)
    }

    pub fn all_on(image: &ImageInspect) -> Vec<Self> {
        image.repo_tags.iter().flatten().filter_map(|reference| Self::parse(reference)).collect()
    }

    pub fn has_lapsed(&self) -> bool {
        self.until < Day::from_now(0)
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}.{}.{}", self.kind.repository(), self.holder, self.subject, self.until.0)
    }
}

/// Whether removing an image also removes the untagged images that it was built on.
#[derive(Clone, Copy, PartialEq)]
pub enum Parents {
    Keep,
    Prune,
}

impl Engine {
    /// The tags of every state folder that match the pattern, each with its image's ID.
    pub async fn tags(&self, pattern: &str) -> Result<Vec<(Tag, String)>, EngineError> {
        let mut tags = Vec::new();
        for image in self.images_named(pattern).await? {
            tags.extend(image.repo_tags.iter().filter_map(|name| Some((Tag::parse(name)?, image.id.clone()))));
        }
        Ok(tags)
    }

    /// The tags of every state folder on the images that are built directly on this one.
    pub async fn tags_on_children_of(&self, id: &str) -> Result<Vec<Tag>, EngineError> {
        let children = self.images_named(Tag::ANY).await?.into_iter().filter(|image| image.parent_id == id);
        Ok(children.flat_map(|image| image.repo_tags).filter_map(|name| Tag::parse(&name)).collect())
    }

    async fn images_named(&self, pattern: &str) -> Result<Vec<ImageSummary>, EngineError> {
        let filters = [("reference".to_owned(), vec![pattern.to_owned()])].into();
        let options = ListImagesOptions { filters: Some(filters), ..Default::default() };
        self.call("list images", self.api().list_images(Some(options))).await
    }

    /// Moves the tag, if another image has it.
    pub async fn add_tag(&self, image: &str, reference: &str) -> Result<(), EngineError> {
        let (repo, tag) = reference.split_once(':').unzip();
        let options = TagImageOptions { repo: repo.map(Into::into), tag: tag.map(Into::into) };
        self.call("tag an image", self.api().tag_image(image, Some(options))).await
    }

    /// Keeps a pinned image for state folders that are not heard from, since a pin does not expire. They share one
    /// tag, which only a person removes.
    pub async fn keep_for_the_idle(&self, id: &str) -> Result<(), EngineError> {
        self.add_tag(id, &format!("{}:idle-{}", Kind::Pinned.repository(), Subject::of(id))).await
    }

    /// Returns whether the image went with the tag. It is never forced, so the engine keeps the last tag of an image
    /// that has a container.
    pub async fn remove_tag(&self, reference: &str, parents: Parents) -> Result<bool, EngineError> {
        let options = RemoveImageOptions { noprune: parents == Parents::Keep, ..Default::default() };
        match self.call("remove an image", self.api().remove_image(reference, Some(options), None)).await {
            Err(error) if matches!(error.status(), Some(404 | 409)) => Ok(false),
            removed => Ok(removed?.iter().any(|step| step.deleted.is_some())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_reprove_writes_is_read_as_its_tag() {
        let tag = Tag::parse("reprove-env:0a-1b.00c4a5590d8b7321.20200131").unwrap();
        assert_eq!((tag.kind, tag.subject), (Kind::Project, Subject::of("sha256:00c4a5590d8b7321bf5e")));
        assert!(tag.has_lapsed() && !Tag { until: Day::from_now(0), ..tag }.has_lapsed());
        for other in [
            "team/reprove-env:0a-1b.00c4a5590d8b7321.20200131",
            "reprove-python:0a-1b.00c4a5590d8b7321.20200131",
            "reprove-env:0-00c4a5590d8b7321-python",
            "reprove-env:1.2.3",
        ] {
            assert_eq!(Tag::parse(other), None);
        }
    }
}
