use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    Number(i64),
    Op(char),
    Abs,
}

pub fn lex(text: &str) -> Result<Vec<Token>, Error> {
    let mut tokens = Vec::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if "+-*/()".contains(c) {
            tokens.push(Token::Op(c));
        } else if !c.is_whitespace() {
            let mut word = c.to_string();
            while let Some(next) = chars.next_if(char::is_ascii_alphanumeric) {
                word.push(next);
            }
            tokens.push(match word.as_str() {
                "abs" => Token::Abs,
                _ => Token::Number(word.parse().map_err(|_| Error::BadWord(word))?),
            });
        }
    }
    Ok(tokens)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_without_spaces() {
        let tokens = lex("12+3").unwrap();
        assert_eq!(tokens.len(), 3);
        assert_eq!(tokens[0], Token::Number(12));
    }

    #[test]
    fn names_a_bad_word() {
        assert_eq!(lex("2 + two"), Err(Error::BadWord("two".into())));
    }
}
