//! Texts and numbers that a rule takes from a record's parameters.

use std::fmt::Write;

use serde::Deserialize;

use crate::fxt::Record;

/// A record has no more parameters than this.
const MAX_PARAMETERS: usize = 254;

/// A record's parameters without the one that names its thread.
pub struct Parameters<'a> {
    pub record: Record<'a>,
    /// Where `{0}` is.
    pub first: usize,
    /// Where `{text}` starts, counted from there.
    pub text_at: usize,
}

/// A text such as "consume {0}".
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Literal(String),
    Decimal(usize),
    Hexadecimal(usize),
    Text,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Template, String> {
        let mut parts = text.split('{');
        let mut pieces = vec![Piece::Literal(parts.next().unwrap_or_default().into())];
        for part in parts {
            let (inside, after) = part.split_once('}').ok_or("a `{` is not closed")?;
            let index = |digits: &str| digits.parse().ok().filter(|&index| index < MAX_PARAMETERS);
            let piece = match inside.strip_suffix(":x") {
                Some(digits) => index(digits).map(Piece::Hexadecimal),
                None if inside == "text" => Some(Piece::Text),
                None => index(inside).map(Piece::Decimal),
            };
            let unknown = || format!("`{{{inside}}}` is none of {{0}}, {{0:x}} and {{text}}");
            pieces.extend([piece.ok_or_else(unknown)?, Piece::Literal(after.into())]);
        }
        pieces.retain(|piece| !matches!(piece, Piece::Literal(text) if text.is_empty()));
        Ok(Template(pieces))
    }
}

impl Template {
    pub fn fill(&self, parameters: &Parameters) -> String {
        let Parameters { record, first, text_at } = parameters;
        let mut text = String::new();
        for piece in &self.0 {
            let _ = match piece {
                Piece::Literal(literal) => text.write_str(literal),
                Piece::Decimal(index) => write!(text, "{}", record.signed(first + index)),
                Piece::Hexadecimal(index) => write!(text, "{:#x}", record.word(first + index)),
                Piece::Text => {
                    text.write_str(&String::from_utf8_lossy(record.text(first + text_at).bytes()))
                }
            };
        }
        text
    }

    /// How many numbers a record must have for this.
    pub fn numbers_needed(&self) -> usize {
        let needed = |piece: &Piece| match piece {
            Piece::Decimal(index) | Piece::Hexadecimal(index) => index + 1,
            Piece::Literal(_) | Piece::Text => 0,
        };
        self.0.iter().map(needed).max().unwrap_or(0)
    }
}

/// A number, or a parameter such as "{0}".
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Quantity {
    Fixed(f64),
    Parameter(usize),
}

impl TryFrom<toml::Value> for Quantity {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Quantity, String> {
        let quantity = match value {
            toml::Value::Integer(number) => Some(Quantity::Fixed(number as f64)),
            toml::Value::Float(number) => Some(Quantity::Fixed(number)),
            toml::Value::String(text) => match &Template::try_from(text)?.0[..] {
                [Piece::Decimal(index)] => Some(Quantity::Parameter(*index)),
                [Piece::Literal(digits)] => digits.parse().ok().map(Quantity::Fixed),
                _ => None,
            },
            _ => None,
        };
        quantity.ok_or_else(|| "expected a number, or a parameter such as \"{0}\"".into())
    }
}

impl Quantity {
    pub fn value(self, parameters: &Parameters) -> f64 {
        match self {
            Quantity::Fixed(number) => number,
            Quantity::Parameter(index) => parameters.record.signed(parameters.first + index) as f64,
        }
    }

    pub fn numbers_needed(self) -> usize {
        match self {
            Quantity::Fixed(_) => 0,
            Quantity::Parameter(index) => index + 1,
        }
    }
}
