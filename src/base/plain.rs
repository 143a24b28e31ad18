//! MessagePack as plain data: a value is its bytes, until a part of it is asked for.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Invalid, Result, ensure};

/// Deeper than any stored format, and far too shallow to fill the stack.
const MAX_DEPTH: usize = 32;
const MAX_FIELDS: u32 = 64;
const MAX_ERROR_CHARACTERS: usize = 200;

#[derive(Clone, Copy)]
pub(super) struct Plain<'a>(pub &'a [u8]);

/// The members of a map whose keys are names.
pub(super) struct Fields<'a>(Vec<(&'a str, Plain<'a>)>);

/// The decoder's message may quote text of any length from the file.
fn invalid(error: impl ToString) -> Invalid {
    Invalid(error.to_string().escape_debug().take(MAX_ERROR_CHARACTERS).collect())
}

impl<'a> Plain<'a> {
    pub fn parse<T: Deserialize<'a>>(self) -> Result<T> {
        let mut decoder = rmp_serde::Deserializer::from_read_ref(self.0);
        decoder.set_max_depth(MAX_DEPTH);
        T::deserialize(&mut decoder).map_err(invalid)
    }

    /// Takes the first of several values that follow each other.
    pub fn take_first(&mut self) -> Result<Plain<'a>> {
        let all = self.0;
        let mut decoder = rmp_serde::Deserializer::new(&mut self.0);
        decoder.set_max_depth(MAX_DEPTH);
        IgnoredAny::deserialize(&mut decoder).map_err(invalid)?;
        Ok(Plain(&all[..all.len() - self.0.len()]))
    }

    pub fn fields(mut self) -> Result<Fields<'a>> {
        let count = rmp::decode::read_map_len(&mut self.0).map_err(invalid)?;
        ensure(count <= MAX_FIELDS, "a map has too many fields")?;
        let fields = (0..count).map(|_| Ok((self.take_first()?.parse()?, self.take_first()?)));
        fields.collect::<Result<_>>().map(Fields)
    }
}

impl<'a> Fields<'a> {
    pub fn plain(&self, name: &str) -> Result<Plain<'a>> {
        let found = self.0.iter().find(|(key, _)| *key == name);
        found.map(|&(_, value)| value).ok_or_else(|| Invalid(format!("it lacks `{name}`")))
    }

    pub fn get<T: Deserialize<'a>>(&self, name: &str) -> Result<T> {
        self.plain(name)?.parse()
    }

    pub fn fields(&self, name: &str) -> Result<Fields<'a>> {
        self.plain(name)?.fields()
    }
}
