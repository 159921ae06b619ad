//! Whole-number arithmetic on one line of text.

mod lexer;

use lexer::{lex, Token};

#[derive(Debug, PartialEq)]
pub enum Error {
    BadWord(String),
    Syntax,
    DivideByZero,
    Overflow,
}

struct Parser {
    tokens: Vec<Token>,
    at: usize,
}

impl Parser {
    fn eat(&mut self, op: char) -> bool {
        let found = self.tokens.get(self.at) == Some(&Token::Op(op));
        self.at += usize::from(found);
        found
    }

    fn sum(&mut self) -> Result<i64, Error> {
        let left = self.product()?;
        if self.eat('+') {
            left.checked_add(self.sum()?).ok_or(Error::Overflow)
        } else if self.eat('-') {
            left.checked_sub(self.sum()?).ok_or(Error::Overflow)
        } else {
            Ok(left)
        }
    }

    fn product(&mut self) -> Result<i64, Error> {
        let mut value = self.atom()?;
        loop {
            if self.eat('*') {
                value = value.checked_mul(self.atom()?).ok_or(Error::Overflow)?;
            } else if self.eat('/') {
                let divisor = self.atom()?;
                if divisor == 0 {
                    return Err(Error::DivideByZero);
                }
                value = value.checked_div(divisor).ok_or(Error::Overflow)?;
            } else {
                return Ok(value);
            }
        }
    }

    fn atom(&mut self) -> Result<i64, Error> {
        let token = *self.tokens.get(self.at).ok_or(Error::Syntax)?;
        self.at += 1;
        match token {
            Token::Number(n) => Ok(n),
            Token::Abs => self.atom()?.checked_abs().ok_or(Error::Overflow),
            Token::Op('-') => self.atom()?.checked_neg().ok_or(Error::Overflow),
            Token::Op('(') => {
                let value = self.sum()?;
                self.eat(')').then_some(value).ok_or(Error::Syntax)
            }
            Token::Op(_) => Err(Error::Syntax),
        }
    }
}

/// Evaluates one expression.
pub fn eval(text: &str) -> Result<i64, Error> {
    let tokens = lex(text)?;
    let mut parser = Parser { tokens, at: 0 };
    let value = parser.sum()?;
    if parser.at < parser.tokens.len() {
        return Err(Error::Syntax);
    }
    Ok(value)
}
