//! The archive's list of files whose content the daemon has kept: `SIDE MODE SHA256 PATH`, each ended by a NUL.

use super::member;
use crate::model::tree::{Digest, Kind, RelPath};

/// More than any line that has an acceptable path.
pub const MAX_LINE_BYTES: u64 = 4200;

/// Which trees have a file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Candidate,
    Base,
    Both,
}

impl Side {
    fn word(self) -> &'static str {
        if self == Self::Both { "both" } else { self.sections()[0] }
    }

    pub fn sections(self) -> &'static [&'static str] {
        match self {
            Self::Candidate => &[member::CANDIDATE],
            Self::Base => &[member::BASE],
            Self::Both => &[member::CANDIDATE, member::BASE],
        }
    }
}

fn mode(kind: Kind) -> &'static [u8] {
    if kind == Kind::Executable { b"755" } else { b"644" }
}

pub fn write(list: &mut Vec<u8>, side: Side, kind: Kind, digest: &Digest, path: &RelPath) {
    let mut digits = [0; 64];
    hex::encode_to_slice(digest, &mut digits).expect("two digits for each byte");
    for part in [side.word().as_bytes(), b" ", mode(kind), b" ", &digits, b" ", path.as_bytes(), b"\0"] {
        list.extend_from_slice(part);
    }
}

pub fn parse(line: &[u8]) -> Result<(Side, Kind, Digest, RelPath), String> {
    let fields = || {
        let (mut fields, mut digest) = (line.strip_suffix(b"\0")?.splitn(4, |byte| *byte == b' '), [0; 32]);
        let [side, kind, digits, path] = [fields.next()?, fields.next()?, fields.next()?, fields.next()?];
        hex::decode_to_slice(digits, &mut digest).ok()?;
        let side = [Side::Both, Side::Candidate, Side::Base].into_iter().find(|own| own.word().as_bytes() == side)?;
        Some((side, [Kind::File, Kind::Executable].into_iter().find(|own| mode(*own) == kind)?, digest, path))
    };
    let (side, kind, digest, path) = fields().ok_or("each file in `kept` is `SIDE MODE SHA256 PATH` and a NUL")?;
    let path = Some(RelPath::stored(path)?).filter(|path| !path.is_root()).ok_or("a file in `kept` has no path")?;
    Ok((side, kind, digest, path))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_line_survives_and_a_cut_one_is_refused(digest: Digest, name in "[a é\n]{1,9}", cut: prop::sample::Index) {
            let (mut line, path) = (Vec::new(), RelPath::typed(&name).unwrap());
            write(&mut line, Side::Both, Kind::Executable, &digest, &path);
            prop_assert_eq!(parse(&line), Ok((Side::Both, Kind::Executable, digest, path)));
            prop_assert!(parse(&line[..cut.index(line.len())]).is_err());
        }
    }
}
