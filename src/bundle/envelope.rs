//! The file: a DSSE envelope around an in-toto Statement, whose predicate holds the evidence.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{Bundle, PublicKey, SigningKey, bounds, damaged, evarness, require};
use crate::{
    model::Error,
    text::{self, sha256_hex},
};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:reprove:verification";
const VERSION: u32 = 1;
const MAX_SIGNATURES: usize = 8;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    payload_type: String,
    #[serde(borrow)]
    payload: Cow<'a, str>,
    signatures: Vec<Signature>,
}

#[derive(Serialize, Deserialize)]
struct Signature {
    /// Only a hint.
    keyid: Option<String>,
    sig: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement<'a> {
    #[serde(rename = "_type")]
    kind: String,
    subject: Value,
    predicate_type: String,
    #[serde(borrow)]
    predicate: Predicate<'a>,
}

#[derive(Serialize, Deserialize)]
struct Predicate<'a> {
    version: u32,
    /// Of the evidence's bytes as they stand here.
    evidence_sha256: String,
    #[serde(borrow)]
    evidence: &'a RawValue,
}

/// A bundle whose bytes are as they were written. What it says has not been checked.
pub enum Opened {
    Ours(Box<Bundle>),
    Evarness(Box<evarness::Proof>),
}

impl Bundle {
    pub fn seal(&mut self, key: Option<&SigningKey>) -> Result<Vec<u8>, Error> {
        self.signer = key.map(SigningKey::public);
        let evidence = serde_json::value::to_raw_value(&self).expect("only string keys");
        let evidence_sha256 = sha256_hex(evidence.get());
        let statement = Statement {
            kind: STATEMENT_TYPE.into(),
            subject: self.subject(&evidence_sha256),
            predicate_type: PREDICATE_TYPE.into(),
            predicate: Predicate { version: VERSION, evidence_sha256, evidence: &evidence },
        };
        let payload = serde_json::to_vec(&statement).expect("only string keys");
        bounds::admit_shape(&payload)?;
        let sign = |key: &SigningKey| Signature {
            keyid: Some(key.public().id()),
            sig: BASE64_STANDARD.encode(key.sign(&signed_bytes(&payload))),
        };
        let (signatures, payload) = (key.into_iter().map(sign).collect(), BASE64_STANDARD.encode(&payload).into());
        let envelope = Envelope { payload_type: PAYLOAD_TYPE.into(), payload, signatures };
        let mut file = serde_json::to_vec(&envelope).expect("only string keys");
        file.push(b'\n');
        bounds::admit_length(file.len() as u64).map(|()| file)
    }

    /// The candidate alone: another tool would take any subject for something that was verified.
    fn subject(&self, evidence_sha256: &str) -> Value {
        let Some(tree) = &self.record.candidate else {
            return json!([{"name": "evidence", "digest": {"sha256": evidence_sha256}}]);
        };
        let describe = |name, digest: &str, git_tree| json!({"name": name, "digest": {"gitTree": git_tree, "reproveTree": digest.trim_start_matches("sha256:")}});
        let stored =
            tree.stored.iter().map(|tree| describe("candidate, as git stores it", &tree.digest, &tree.git_tree));
        [describe("candidate", &tree.digest, &tree.git_tree)].into_iter().chain(stored).collect()
    }
}

/// A bundle that names a signer has that signer's signature, or is not opened.
pub fn open(file: &[u8]) -> Result<Opened, Error> {
    let text = text::decode(file).map_err(damaged)?;
    bounds::admit_shape(text.as_bytes())?;
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(&text).map_err(damaged)?;
    if fields.contains_key("proof_version") && !fields.contains_key("payload") {
        return evarness::open(&text).map(|proof| Opened::Evarness(proof.into()));
    }
    let envelope: Envelope = serde_json::from_str(&text).map_err(damaged)?;
    require(envelope.payload_type == PAYLOAD_TYPE, "its payload is not an in-toto statement")?;
    require(envelope.signatures.len() <= MAX_SIGNATURES, "it has too many signatures")?;
    let payload = from_base64(&envelope.payload)?;
    bounds::admit_shape(&payload)?;

    let Statement { kind, subject, predicate_type, predicate } = serde_json::from_slice(&payload).map_err(damaged)?;
    require(kind == STATEMENT_TYPE && predicate_type == PREDICATE_TYPE, "it is a statement of another kind")?;
    if predicate.version != VERSION {
        return Err(Error::bad_input(format!(
            "The bundle has format version {}, and this release reads version {VERSION}. Use a later release.",
            predicate.version
        )));
    }
    require(sha256_hex(predicate.evidence.get()) == predicate.evidence_sha256, "its evidence has another digest")?;
    let bundle: Bundle = serde_json::from_str(predicate.evidence.get()).map_err(damaged)?;
    require(subject == bundle.subject(&predicate.evidence_sha256), "its subject is not what its evidence is about")?;
    match &bundle.signer {
        Some(signer) => require(envelope.is_signed_by(signer, &payload), "its signature is missing or does not match")?,
        None => require(envelope.signatures.is_empty(), "it has a signature, and names no signer")?,
    }
    Ok(Opened::Ours(bundle.into()))
}

impl Envelope<'_> {
    fn is_signed_by(&self, key: &PublicKey, payload: &[u8]) -> bool {
        let message = signed_bytes(payload);
        self.signatures
            .iter()
            .filter_map(|each| from_base64(&each.sig).ok())
            .any(|each| key.has_signed(&message, &each))
    }
}

fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

/// DSSE allows both alphabets.
fn from_base64(text: &str) -> Result<Vec<u8>, Error> {
    let standard = |byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    };
    BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=').bytes().map(standard).collect::<Vec<_>>()).map_err(damaged)
}
