//! The canonical form `c1`: JSON as Python writes it with sorted keys, no spaces and only ASCII. It is not RFC 8785.

use std::io::{self, Write};

use bstr::ByteVec;
use serde::{Deserialize, Serialize};
use serde_json::{Value, ser::Formatter};
use sha2::{Digest, Sha256};

use super::Event;

/// A `Value` keeps its keys in the order of their bytes, which is that of their code points.
pub fn canonical_json(value: &Value) -> String {
    let mut json = Vec::new();
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut json, Canonical)).expect("a write to memory");
    json.into_string_lossy()
}

struct Canonical;

impl Formatter for Canonical {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, output: &mut W, fragment: &str) -> io::Result<()> {
        fragment.encode_utf16().try_for_each(|unit| match unit {
            0x20..0x7f => output.write_all(&[unit as u8]),
            _ => write!(output, "\\u{unit:04x}"),
        })
    }

    fn write_f64<W: ?Sized + Write>(&mut self, output: &mut W, number: f64) -> io::Result<()> {
        // Rust changes to an exponent at the same sizes as Python, and writes it with no sign or padding.
        let text = format!("{number:?}");
        match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
            Some((digits, exponent)) => write!(output, "{digits}e{exponent:+03}"),
            None => output.write_all(text.as_bytes()),
        }
    }
}

/// The digests of one trace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Digests {
    pub trace_digest: String,
    pub event_chain: String,
    pub events_count: usize,
}

impl Digests {
    pub fn of(events: &[Event]) -> Self {
        let (mut whole, mut chain) = (Sha256::new_with_prefix("["), Sha256::digest(""));
        for (index, event) in events.iter().enumerate() {
            let json = canonical_json(&serde_json::json!(event));
            whole.update(if index == 0 { "" } else { "," });
            whole.update(&json);
            chain = Sha256::new_with_prefix(chain).chain_update(json).finalize();
        }
        Self {
            trace_digest: format!("c1:sha256:{}", hex::encode(whole.chain_update("]").finalize())),
            event_chain: format!("c1:chain-sha256:{}", hex::encode(chain)),
            events_count: events.len(),
        }
    }
}
