//! The lines of pip's requirements and constraints files.

/// Options that choose an index or a kind of download. The user's own settings do that, so they are not followed.
const NOT_FOLLOWED: [&str; 16] = [
    "-f",
    "-i",
    "--all-releases",
    "--extra-index-url",
    "--find-links",
    "--index-url",
    "--no-binary",
    "--no-index",
    "--no-require-hashes",
    "--only-binary",
    "--only-final",
    "--prefer-binary",
    "--pypi-url",
    "--require-hashes",
    "--trusted-host",
    "--use-feature",
];

/// What one line asks of pip.
#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Nothing,
    /// `-r`, with the file's name.
    Requirements(&'a str),
    /// `-c`, with the file's name.
    Constraints(&'a str),
    /// A folder or a URL, with or without `-e`.
    LocalFiles(&'a str),
    Package {
        requirement: &'a str,
        hashes: Vec<&'a str>,
    },
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a str) -> Result<Self, String> {
        let is_a_comment = |(at, _): &(usize, &str)| *at == 0 || line[..*at].ends_with(char::is_whitespace);
        let line = line.match_indices('#').find(is_a_comment).map_or(line, |(at, _)| &line[..at]).trim();
        if line.is_empty() {
            return Ok(Self::Nothing);
        } else if line.starts_with('.') {
            return Ok(Self::LocalFiles(line));
        } else if !line.starts_with('-') {
            let is_an_option = |(at, _): &(usize, &str)| line[..*at].ends_with(char::is_whitespace);
            let (requirement, options) =
                line.split_at(line.match_indices("--").find(is_an_option).map_or(line.len(), |(at, _)| at));
            let words: Vec<_> = options
                .split(|each: char| each.is_whitespace() || each == '=')
                .filter(|word| !word.is_empty())
                .collect();
            let hashes = words.windows(2).filter(|pair| pair[0] == "--hash").map(|pair| pair[1]).collect();
            return Ok(Self::Package { requirement: requirement.trim_end(), hashes });
        }
        let (flag, value) = match line.starts_with("--") {
            true => line.split_once(|each: char| each.is_whitespace() || each == '=').unwrap_or((line, "")),
            false => line.split_at_checked(2).unwrap_or((line, "")),
        };
        let value = value.trim_start_matches('=').trim().trim_matches(['"', '\'']);
        // pip takes the start of a long option for the whole.
        let is = |long: &str| flag == long || (flag.len() > 3 && long.starts_with(flag));
        if flag == "-r" || is("--requirement") {
            Ok(Self::Requirements(value))
        } else if flag == "-c" || is("--constraint") {
            Ok(Self::Constraints(value))
        } else if flag == "-e" || is("--editable") {
            Ok(Self::LocalFiles(value))
        } else if flag == "--pre" || NOT_FOLLOWED.into_iter().any(is) {
            Ok(Self::Nothing)
        } else {
            Err(format!(
                "{flag:?} is not an option that pip takes on a line of its own. Correct it, or remove the line"
            ))
        }
    }
}

/// A SHA-256 as bare hex, and pip's two other kinds with their names. None for any kind that pip refuses.
pub fn hash(written: &str) -> Option<String> {
    match written.to_lowercase().split_once(':')? {
        ("sha256", digits) => Some(digits.into()),
        (kind @ ("sha384" | "sha512"), digits) => Some(format!("{kind}:{digits}")),
        _ => None,
    }
}
