//! A tool's arguments, each flag together with its value.

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// Without its dashes. Empty for an argument that is not a flag.
    pub flag: String,
    pub value: String,
    written: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Arguments(pub Vec<Argument>);

impl Arguments {
    /// `valued` lists the flags that take the next argument as their value, unless they have an `=`.
    pub fn parse(words: impl IntoIterator<Item = String>, valued: &str) -> Self {
        let (mut words, mut parsed) = (words.into_iter(), Vec::new());
        while let Some(word) = words.next() {
            let mut written = vec![word.clone()];
            let bare = word.trim_start_matches('-');
            let (flag, value) = match bare.split_once('=') {
                _ if bare.len() == word.len() => ("", word.clone()),
                Some((flag, value)) => (flag, value.into()),
                None if is_listed(bare, valued) => {
                    written.extend(words.next());
                    (bare, written.get(1).cloned().unwrap_or_default())
                }
                None => (if bare.is_empty() { "-" } else { bare }, String::new()),
            };
            parsed.push(Argument { flag: flag.into(), value, written });
        }
        Self(parsed)
    }

    pub fn count(&self, flags: &str) -> usize {
        self.0.iter().filter(|argument| is_listed(&argument.flag, flags)).count()
    }

    pub fn has(&self, flags: &str) -> bool {
        self.count(flags) > 0
    }

    pub fn without(&self, flags: &str) -> Self {
        self.keeping(|argument| !is_listed(&argument.flag, flags))
    }

    pub fn keeping(&self, wanted: impl Fn(&Argument) -> bool) -> Self {
        Self(self.0.iter().filter(|argument| wanted(argument)).cloned().collect())
    }

    pub fn flags_only(&self) -> Self {
        self.keeping(|argument| !argument.flag.is_empty())
    }

    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|argument| argument.flag.is_empty()).map(|argument| argument.value.as_str())
    }

    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|argument| &argument.written)
    }
}

fn is_listed(flag: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == flag)
}

#[cfg(test)]
mod tests {
    use super::Arguments;

    #[test]
    fn a_flag_keeps_its_value_however_it_is_written() {
        let words = ["-run", "A", "./a", "--tags=x", "-v", "./b", "-count"].map(String::from);
        let parsed = Arguments::parse(words.clone(), "run tags count");
        assert_eq!(parsed.operands().collect::<Vec<_>>(), ["./a", "./b"]);
        assert!(parsed.words().eq(&words));
        assert!(parsed.flags_only().without("run count").words().eq(["--tags=x", "-v"]));
    }
}
