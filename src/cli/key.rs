//! `reprove key`

use std::path::PathBuf;

use axum::http::Method;
use clap::Subcommand;
use serde_json::json;

use super::{Answer, Common};
use crate::{bundle::SigningKey, daemon::Signer, model::Error, text::printable};

#[derive(Subcommand)]
pub enum Command {
    /// Make an Ed25519 key to sign bundles with
    New {
        /// Where the private key goes. The public one goes to FILE.pub
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Print the public key that the daemon signs with
    Show,
}

pub async fn run(command: Command, common: &Common) -> Result<Answer, Error> {
    let Command::New { out } = command else {
        let signer: Signer = common.client().await?.call(Method::GET, "/v1/key", None::<()>).await?;
        let text = signer.public_key.lines().map(|line| printable(line) + "\n").collect();
        return Ok(Answer::done(signer, text));
    };
    let public = out.with_added_extension("pub");
    if let Some(taken) = [&out, &public].into_iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::bad_input(format!("{} exists, and was left alone. Name a new file.", taken.display())));
    }
    let key = SigningKey::create(&out).map(|key| key.public()).and_then(|key| key.write(&public).map(|()| key));
    let key = key.map_err(|error| {
        Error::bad_input(format!("Cannot write {}: {error}. Name a folder that you can write.", out.display()))
    })?;
    let [out, public] = [out, public].map(|path| path.display().to_string());
    let text = format!("Made the key {:.16}. Keep {out} secret, and give {public} to whoever verifies.", key.id());
    Ok(Answer::done(
        json!({"key_id": key.id(), "private_key_path": out, "public_key_path": public}),
        printable(&text) + "\n",
    ))
}
