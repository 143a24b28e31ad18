//! Steps through saved state by the shape that each type asks for, and has rmp-serde read the values.
//!
//! rmp-serde alone is ready for every shape at every place. For our hundreds of types, that is a
//! third of all the code that a build compiles.

use std::fmt::Display;
use std::io::{self, Read};

use rmp::Marker;
use serde::de::value::Error;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, IgnoredAny, Visitor};
use serde_bytes::ByteBuf;

pub struct Reader<'a> {
    input: &'a mut dyn Read,
    /// The next byte, if it has been looked at.
    peeked: Option<u8>,
}

/// The rest of an array or a map.
struct Members<'r, 'a> {
    reader: &'r mut Reader<'a>,
    left: u32,
}

fn failure(cause: impl Display) -> Error {
    Error::custom(cause)
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.peeked.take_if(|_| !buffer.is_empty()) {
            Some(byte) => [byte].as_slice().read(buffer),
            None => self.input.read(buffer),
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a mut dyn Read) -> Self {
        Reader { input, peeked: None }
    }

    #[inline(never)]
    fn peek(&mut self) -> Result<Marker, Error> {
        let mut byte = [0];
        self.read_exact(&mut byte).map_err(failure)?;
        self.peeked = Some(byte[0]);
        Ok(byte[0].into())
    }

    #[inline(never)]
    fn value<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        rmp_serde::from_read(self).map_err(failure)
    }

    #[inline(never)]
    fn array(&mut self) -> Result<Members<'_, 'a>, Error> {
        Ok(Members { left: rmp::decode::read_array_len(self).map_err(failure)?, reader: self })
    }

    #[inline(never)]
    fn map(&mut self) -> Result<Members<'_, 'a>, Error> {
        Ok(Members { left: rmp::decode::read_map_len(self).map_err(failure)?, reader: self })
    }
}

impl Members<'_, '_> {
    #[inline(never)]
    fn next<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.reader).map(Some)
    }
}

/// Each of these is read as the type on its right, and given to the visitor's method.
macro_rules! values {
    ($($($method:ident)+ => $visit:ident($type:ty),)+) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.value::<$type>()?)
        }
    )+)+};
}

/// Each of these has the shape of the method on its right.
macro_rules! aliases {
    ($($method:ident($($hint:ty),*) => $same:ident,)+) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $hint,)* visitor: V) -> Result<V::Value, Error> {
            self.$same(visitor)
        }
    )+};
}

impl<'de> de::Deserializer<'de> for &mut Reader<'_> {
    type Error = Error;

    values! {
        deserialize_bool => visit_bool(bool),
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 => visit_u64(u64),
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 => visit_i64(i64),
        deserialize_u128 => visit_u128(u128),
        deserialize_f32 => visit_f32(f32),
        deserialize_f64 => visit_f64(f64),
        deserialize_char deserialize_str deserialize_string => visit_string(String),
    }

    aliases! {
        deserialize_tuple(usize) => deserialize_seq,
        deserialize_tuple_struct(&str, usize) => deserialize_seq,
        deserialize_struct(&str, &[&str]) => deserialize_map,
        deserialize_unit() => deserialize_ignored_any,
        deserialize_unit_struct(&str) => deserialize_ignored_any,
        deserialize_identifier() => deserialize_str,
        deserialize_bytes() => deserialize_byte_buf,
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_byte_buf(self.value::<ByteBuf>()?.into_vec())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.value::<IgnoredAny>()?;
        visitor.visit_unit()
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        rmp_serde::Deserializer::new(self).deserialize_any(visitor).map_err(failure)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.peek()? != Marker::Null {
            return visitor.visit_some(self);
        }
        self.peeked = None;
        visitor.visit_none()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    #[inline(never)]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut elements = self.array()?;
        let value = visitor.visit_seq(&mut elements)?;
        if elements.left == 0 { Ok(value) } else { Err(failure("an array is too long")) }
    }

    #[inline(never)]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.map()?)
    }

    /// A variant is its name, or a map from its name to what it holds.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let left = if self.peek()? == Marker::FixMap(1) { self.map()?.left } else { 0 };
        visitor.visit_enum(Members { reader: self, left })
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

impl<'de> de::SeqAccess<'de> for Members<'_, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.next(seed)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left as usize)
    }
}

impl<'de> de::MapAccess<'de> for Members<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.next(seed)
    }

    #[inline(never)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.reader)
    }
}

impl<'de> de::EnumAccess<'de> for Members<'_, '_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(&mut *self.reader)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Members<'_, '_> {
    type Error = Error;

    fn unit_variant(mut self) -> Result<(), Error> {
        de::SeqAccess::next_element::<()>(&mut self).map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.reader)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        de::Deserializer::deserialize_seq(self.reader, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        de::Deserializer::deserialize_map(self.reader, visitor)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Serialize};

    use super::super::{read, to_bytes};

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Variant {
        Plain,
        One(i8),
        Two(u16, f32),
        Named { text: String },
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(u32),
        Text(String),
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Shapes {
        variants: Vec<Option<Variant>>,
        map: BTreeMap<(u32, bool), f64>,
        #[serde(with = "serde_bytes")]
        bytes: [u8; 3],
        extremes: (u128, u64, i64, ()),
        untagged: [Untagged; 2],
    }

    fn shapes() -> Shapes {
        let named = Variant::Named { text: "é".repeat(40) };
        let variants = [Variant::Plain, Variant::One(-100), Variant::Two(300, 0.5), named];
        Shapes {
            variants: variants.into_iter().map(Some).chain([None]).collect(),
            map: [((1, true), f64::INFINITY), ((70_000, false), -0.25)].into(),
            bytes: [0, 0xc0, 0xff],
            extremes: (u128::MAX, u64::MAX, i64::MIN, ()),
            untagged: [Untagged::Number(7), Untagged::Text("7".into())],
        }
    }

    #[test]
    fn every_shape_is_read_back_and_nothing_after_it() {
        let bytes = [to_bytes(&shapes()), vec![42]].concat();
        let mut rest = bytes.as_slice();
        assert_eq!(read::<Shapes>(&mut rest).unwrap(), shapes());
        assert_eq!(rest, [42]);
    }

    #[test]
    fn unknown_fields_are_stepped_over_but_elements_too_many_are_refused() {
        #[derive(Deserialize)]
        struct Part {
            extremes: (u128, u64, i64, ()),
        }
        let part: Part = read(&mut to_bytes(&shapes()).as_slice()).unwrap();
        assert_eq!(part.extremes, shapes().extremes);
        assert!(read::<(u8, u8)>(&mut to_bytes(&(1, 2, 3)).as_slice()).is_err());
    }

    #[test]
    fn cut_bytes_are_refused_and_changed_ones_never_read_otherwise_than_by_rmp_serde() {
        let whole = to_bytes(&shapes());
        for at in 0..whole.len() {
            assert!(read::<Shapes>(&mut &whole[..at]).is_err());
            for byte in 0..=u8::MAX {
                let mut changed = whole.clone();
                changed[at] = byte;
                let ours = read::<Shapes>(&mut changed.as_slice());
                if let (Ok(ours), Ok(theirs)) = (ours, rmp_serde::from_slice::<Shapes>(&changed)) {
                    assert_eq!(to_bytes(&ours), to_bytes(&theirs));
                }
            }
        }
    }
}
