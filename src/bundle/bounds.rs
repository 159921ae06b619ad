//! What a bundle may cost to read. Each limit is checked before anything is built in memory.

use std::{fs::File, io::Read, path::Path};

use crate::model::Error;

pub const MAX_BUNDLE_BYTES: u64 = 128 << 20;
const MAX_DEPTH: usize = 100;
/// One for each result of each test.
const MAX_OBJECTS: usize = 600_000;
const MAX_VALUES: usize = 2_000_000;

pub fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    let unreadable = |error| Error::bad_input(format!("Cannot read {}: {error}. Check the path.", path.display()));
    let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
    admit_length(file.metadata().map_err(unreadable)?.len())?;
    file.take(MAX_BUNDLE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    admit_length(bytes.len() as u64).map(|()| bytes)
}

pub fn admit_length(length: u64) -> Result<(), Error> {
    if length > MAX_BUNDLE_BYTES { Err(over(format!("{} MiB", MAX_BUNDLE_BYTES >> 20))) } else { Ok(()) }
}

/// A few bytes of JSON can ask for hundreds in memory, so its length alone bounds too little.
pub fn admit_shape(json: &[u8]) -> Result<(), Error> {
    let (mut depth, mut objects, mut values, mut is_in_a_string) = (0_usize, 0, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, is_in_a_string) {
            (b'"', _) => is_in_a_string = !is_in_a_string,
            (b'\\', true) => drop(bytes.next()),
            (b'{' | b'[' | b',', false) => {
                depth += usize::from(*byte != b',');
                objects += usize::from(*byte == b'{');
                values += 1;
                if depth > MAX_DEPTH {
                    return Err(over(format!("{MAX_DEPTH} levels of nesting")));
                } else if objects > MAX_OBJECTS || values > MAX_VALUES {
                    return Err(over(format!("{MAX_OBJECTS} objects and {MAX_VALUES} values")));
                }
            }
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

fn over(limit: String) -> Error {
    Error::too_large(format!("A bundle may have {limit}, and this one has more. Verify fewer claims at once."))
}
