//! `reprove image build | pin | list | publish`

use axum::http::Method;
use clap::{Args, Subcommand};
use serde_json::json;

use super::{Answer, Common};
use crate::{
    client::Client,
    daemon::{Images, PinStatus, Publication, Publications},
    engine::Engine,
    images::{BaseChoice, Builder, PinRequest, Stock, checked_name},
    model::{Error, image::Pin},
    progress::Progress,
    text::printable,
};

const NOTHING_PINNED: &str = "No image is pinned. Run `reprove image build python`.\n";

#[derive(Subcommand)]
pub enum Command {
    /// Build a stock image and pin it. Instant when nothing changed
    Build(Build),
    /// Pin an image that the engine already has, by its ID as of now
    Pin {
        /// The name that --image will take
        name: String,
        /// A tag, digest or ID
        reference: String,
    },
    /// List the pinned images
    List,
    /// Push every pinned and project image to the cluster's registry
    Publish,
}

#[derive(Args)]
pub struct Build {
    /// The stock image: python, node, go, rust or java
    name: String,
    /// Start from this Debian image, pulling it if the engine lacks it
    #[arg(long, value_name = "REFERENCE", conflicts_with_all = ["no_registry", "mirror"])]
    base_image: Option<String>,
    /// Make the base with mmdebstrap, and never try a registry
    #[arg(long)]
    no_registry: bool,
    /// The Debian mirror for mmdebstrap. Implies --no-registry
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// Build again from the start, to take in Debian's updates
    #[arg(long)]
    rebuild: bool,
}

pub async fn run(command: Command, common: &Common) -> Result<Answer, Error> {
    let client = common.client().await?;
    match command {
        Command::Build(arguments) => build(arguments, &client, common).await,
        Command::Pin { name, reference } => {
            Ok(pinned("Pinned", &pin(&client, &name, PinRequest { reference, built: None }).await?, true))
        }
        Command::List => Ok(table(&list(&client).await?)),
        Command::Publish => published(&client.call(Method::POST, "/v1/publications", None::<()>).await?),
    }
}

/// Builds the stock image if nothing is pinned under its name, or if the engine has lost it.
pub async fn build_if_missing(name: &str, client: &Client, common: &Common) -> Result<(), Error> {
    if list(client).await?.iter().any(|listed| listed.present && listed.pin.name == name) {
        return Ok(());
    }
    let arguments = Build { name: name.into(), base_image: None, no_registry: false, mirror: None, rebuild: false };
    build(arguments, client, common).await.map(drop)
}

async fn build(arguments: Build, client: &Client, common: &Common) -> Result<Answer, Error> {
    let stock = Stock::named(&arguments.name)?;
    client.health().await?.require_administrator("build or pin images")?;
    let choice = match arguments.base_image {
        Some(reference) => BaseChoice::Registry(reference),
        None if arguments.no_registry || arguments.mirror.is_some() => {
            BaseChoice::Bootstrap { mirror: arguments.mirror }
        }
        None => BaseChoice::Automatic,
    };
    let is_current = |PinStatus { pin, present }: &PinStatus| {
        let built = pin.built.as_ref().filter(|_| *present && pin.name == stock.name && !arguments.rebuild);
        built.is_some_and(|built| built.definition_sha256 == stock.definition_digest() && choice.is_met_by(&built.base))
    };
    // A pin that cannot be read is what building replaces.
    if let Some(current) = list(client).await.unwrap_or_default().into_iter().find(is_current) {
        return Ok(pinned("Up to date:", &current.pin, false));
    }
    let progress = Progress::new();
    let engine = Engine::connect(common.config()?.patience())?;
    let request = Builder::new(&engine, &progress, arguments.rebuild).await?.build(&stock, &choice).await?;
    Ok(pinned("Built and pinned", &pin(client, stock.name, request).await?, true))
}

async fn pin(client: &Client, name: &str, request: PinRequest) -> Result<Pin, Error> {
    client.call(Method::PUT, &format!("/v1/images/{}", checked_name(name)?), Some(request)).await
}

async fn list(client: &Client) -> Result<Vec<PinStatus>, Error> {
    Ok(client.call::<Images>(Method::GET, "/v1/images", None::<()>).await?.images)
}

fn origin(pin: &Pin) -> &str {
    pin.built.as_ref().map_or(&pin.reference, |built| &built.base)
}

fn pinned(verb: &str, pin: &Pin, changed: bool) -> Answer {
    let line = printable(&format!("{verb} `{}` as {}, from {}.", pin.name, pin.id, origin(pin)));
    Answer::done(json!({"image": pin, "changed": changed}), line + "\n")
}

fn published(all: &Publications) -> Result<Answer, Error> {
    let line = |Publication { image, reference }: &Publication| {
        let kind = if image.environment.is_some() { "a project image on " } else { "" };
        let missing = || Error::no_image(format!("{} The others were published.", image.missing().reason));
        let reference = reference.as_ref().ok_or_else(missing)?;
        Ok(printable(&format!("Published {kind}`{}` as {reference}.", image.name)) + "\n")
    };
    let text = match all.published.as_slice() {
        [] => NOTHING_PINNED.into(),
        each => each.iter().map(line).collect::<Result<_, Error>>()?,
    };
    Ok(Answer::done(json!(all), text))
}

fn table(images: &[PinStatus]) -> Answer {
    let width = images.iter().map(|image| image.pin.name.len()).fold(4, usize::max);
    let row = |[name, id, state, origin]: [&str; 4]| {
        printable(&format!("{name:<width$}  {id:<19.19}  {state:<7}  {origin}")) + "\n"
    };
    let rows = images.iter().map(|PinStatus { pin, present }| {
        row([&pin.name, &pin.id, if *present { "present" } else { "MISSING" }, origin(pin)])
    });
    let text = match images {
        [] => NOTHING_PINNED.into(),
        _ => row(["NAME", "ID", "STATE", "FROM"]) + &rows.collect::<String>(),
    };
    Answer::done(json!({"images": images}), text)
}
