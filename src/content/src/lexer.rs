//! The tokens of a content stream. No input is an error: what makes no sense is passed over.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number(f64),
    Name,
    String,
    ArrayStart,
    ArrayEnd,
    Operator,
    Other,
}

#[derive(Clone)]
pub struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
}

pub struct Lexer<'a> {
    data: &'a [u8],
    at: usize,
}

fn is_space(byte: u8) -> bool {
    matches!(byte, 0 | b'\t' | b'\n' | 12 | b'\r' | b' ')
}

fn is_regular(byte: u8) -> bool {
    !is_space(byte)
        && !matches!(
            byte,
            b'(' | b')' | b'<' | b'>' | b'[' | b']' | b'{' | b'}' | b'/' | b'%'
        )
}

impl<'a> Lexer<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, at: 0 }
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        while self.data.get(self.at).is_some_and(|&byte| wanted(byte)) {
            self.at += 1;
        }
    }

    /// False if the stream ends inside the string.
    fn skip_literal_string(&mut self) -> bool {
        let mut depth = 1;
        while let Some(&byte) = self.data.get(self.at) {
            self.at += 1 + usize::from(byte == b'\\');
            depth += i64::from(byte == b'(') - i64::from(byte == b')');
            if depth == 0 {
                return true;
            }
        }
        false
    }

    /// An inline image does not say how long it is, and its data can hold the bytes "EI". The true
    /// end is the first such word that is followed by text.
    pub fn skip_inline_image(&mut self) {
        let is_end = |at: usize| {
            let rest = &self.data[at..];
            rest.starts_with(b"EI")
                && (is_space(self.data[at - 1]) || self.data[at - 1] == b'>')
                && rest.get(2).is_none_or(|&byte| is_space(byte))
                && (rest.iter().take(16).take_while(|&&byte| byte != b'('))
                    .all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
        };
        let end = self.data.len();
        self.at = (self.at..end).find(|&at| is_end(at)).unwrap_or(end);
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        self.skip_while(is_space);
        while self.data.get(self.at) == Some(&b'%') {
            self.skip_while(|byte| byte != b'\n' && byte != b'\r');
            self.skip_while(is_space);
        }
        let (start, first) = (self.at, *self.data.get(self.at)?);
        self.at += 1;
        let kind = match first {
            b'[' => Kind::ArrayStart,
            b']' => Kind::ArrayEnd,
            b'(' => self.skip_literal_string().then_some(Kind::String)?,
            b'<' if self.data.get(self.at) == Some(&b'<') => {
                self.at += 1;
                Kind::Other
            }
            b'<' => {
                self.skip_while(|byte| byte != b'>');
                self.data.get(self.at)?;
                self.at += 1;
                Kind::String
            }
            b'/' => {
                self.skip_while(is_regular);
                Kind::Name
            }
            _ if is_regular(first) => {
                self.skip_while(is_regular);
                match first {
                    b'0'..=b'9' | b'+' | b'-' | b'.' => {
                        number(&self.data[start..self.at]).map_or(Kind::Other, Kind::Number)
                    }
                    _ => Kind::Operator,
                }
            }
            _ => Kind::Other,
        };
        let span = start..self.at;
        Some(Token { kind, span })
    }
}

fn number(word: &[u8]) -> Option<f64> {
    let digits = word.strip_prefix(b"-").or(word.strip_prefix(b"+"));
    let (mut value, mut divisor, mut is_fraction) = (0.0, 1.0, false);
    for &byte in digits.unwrap_or(word) {
        match byte {
            b'0'..=b'9' => {
                value = 10.0 * value + f64::from(byte - b'0');
                divisor *= if is_fraction { 10.0 } else { 1.0 };
            }
            b'.' if !is_fraction => is_fraction = true,
            _ => return None,
        }
    }
    let size = value / divisor;
    (size < 1e12).then_some(if word[0] == b'-' { -size } else { size })
}

fn hex_digit(byte: &u8) -> Option<u8> {
    char::from(*byte).to_digit(16).map(|digit| digit as u8)
}

/// A name token without its slash and escapes.
pub fn decode_name(token: &[u8]) -> Vec<u8> {
    let (mut name, mut rest) = (Vec::new(), &token[1..]);
    while let [byte, after @ ..] = rest {
        rest = after;
        match (
            byte,
            after.first().and_then(hex_digit),
            after.get(1).and_then(hex_digit),
        ) {
            (b'#', Some(high), Some(low)) => {
                name.push(high << 4 | low);
                rest = &after[2..];
            }
            _ => name.push(*byte),
        }
    }
    name
}

/// Appends the bytes that a string token stands for.
pub fn decode_string(token: &[u8], text: &mut Vec<u8>) {
    let mut bytes = token[1..token.len() - 1].iter().peekable();
    if token[0] == b'<' {
        let mut digits = bytes.filter_map(hex_digit);
        while let Some(high) = digits.next() {
            text.push(high << 4 | digits.next().unwrap_or(0));
        }
        return;
    }
    while let Some(&byte) = bytes.next() {
        if byte != b'\\' {
            // The standard reads a bare carriage return as a line feed. Viewers do not.
            text.push(byte);
            continue;
        }
        match bytes.next() {
            Some(b'n') => text.push(b'\n'),
            Some(b'r') => text.push(b'\r'),
            Some(b't') => text.push(b'\t'),
            Some(b'b') => text.push(8),
            Some(b'f') => text.push(12),
            Some(b'\r') => drop(bytes.next_if_eq(&&b'\n')),
            Some(b'\n') | None => {}
            Some(&first @ b'0'..=b'7') => {
                let more = (0..2).map_while(|_| bytes.next_if(|next| matches!(next, b'0'..=b'7')));
                text.push(more.fold(first - b'0', |sum, digit| sum << 3 | (digit - b'0')));
            }
            Some(&other) => text.push(other),
        }
    }
}
