//! Ed25519 keys, in the PEM forms that OpenSSL reads: PKCS#8 and SubjectPublicKeyInfo.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::{
    Signature, Signer, VerifyingKey,
    pkcs8::{
        DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes, spki::der::pem::LineEnding,
    },
};
use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};

use crate::{config::read_settings, model::Error, text::sha256_hex};

/// A private key that signs bundles.
pub struct SigningKey(ed25519_dalek::SigningKey);

/// In JSON, its 32 bytes in base64.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(VerifyingKey);

impl SigningKey {
    /// Writes a new key that only its owner can read. It appears whole, and never over another file.
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut secret_key = [0; 32];
        getrandom(&mut secret_key, GetRandomFlags::empty())?;
        // With the public half inside, it would be a later version of PKCS#8, which many tools refuse.
        let pem = KeypairBytes { secret_key, public_key: None }.to_pkcs8_pem(LineEnding::LF);
        write_new(path, &pem.map_err(io::Error::other)?, 0o600)?;
        Ok(Self::from_seed(&secret_key))
    }

    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(ed25519_dalek::SigningKey::from_bytes(seed))
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        read_settings(path, |text| {
            let key = ed25519_dalek::SigningKey::from_pkcs8_pem(&plain_lines(text)).map(Self);
            key.map_err(|_| {
                "it is not an unencrypted Ed25519 private key in PEM; make one with `reprove key new`".into()
            })
        })
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

impl PublicKey {
    /// Evarness writes a public key as bare base64.
    pub fn read(path: &Path) -> Result<Self, Error> {
        read_settings(path, |text| {
            let key = match plain_lines(text) {
                pem if pem.starts_with("-----") => VerifyingKey::from_public_key_pem(&pem).ok().map(Self),
                bare => Self::try_from(bare.trim().to_owned()).ok(),
            };
            key.ok_or_else(|| {
                "it is not an Ed25519 public key; give the .pub file, or what `reprove key show` prints".into()
            })
        })
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        write_new(path, &self.pem(), 0o644)
    }

    pub fn pem(&self) -> String {
        self.0.to_public_key_pem(LineEnding::LF).expect("a key of fixed size")
    }

    /// The id that securesystemslib gives the key, since it looks a signature up by that.
    pub fn id(&self) -> String {
        let public = hex::encode(self.0);
        sha256_hex(format!(r#"{{"keytype":"ed25519","keyval":{{"public":"{public}"}},"scheme":"ed25519"}}"#))
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature).is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let key = BASE64_STANDARD.decode(text).ok().and_then(|bytes| VerifyingKey::try_from(&bytes[..]).ok());
        key.map(Self).ok_or("a public key is not 32 bytes in base64")
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        BASE64_STANDARD.encode(key.0)
    }
}

/// A key that was pasted into a secret store often gains blank lines or an indent, which PEM does not allow.
fn plain_lines(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

fn write_new(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.with_file_name("."))?;
    file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
    file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all())?;
    Ok(file.persist_noclobber(path).map(drop)?)
}
