//! The encoding of cached state, and of tables that serde cannot save, or not in one order.

use std::io::{self, Read, Write};

/// Writes MessagePack. It makes many small writes.
///
/// Here and in [`read`], `dyn` has serde's code compiled once for each type.
pub fn write(value: &impl serde::Serialize, mut output: &mut dyn Write) -> io::Result<()> {
    rmp_serde::encode::write_named(&mut output, value).map_err(io::Error::other)
}

/// Reads no more than [`write`] wrote, in many small reads.
pub fn read<T: serde::de::DeserializeOwned>(input: &mut dyn Read) -> io::Result<T> {
    rmp_serde::from_read(input).map_err(io::Error::other)
}

/// The bytes that [`write`] gives.
pub fn to_bytes(value: &impl serde::Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(value, &mut bytes).expect("memory takes any bytes");
    bytes
}

/// Saves a hash map in the order of its keys, so that equal states give equal bytes. It is read
/// back as any map is.
pub fn sorted_map<S, K, V>(map: &foldhash::HashMap<K, V>, serializer: S) -> Result<S::Ok, S::Error>
where
    S: serde::Serializer,
    K: Ord + serde::Serialize,
    V: serde::Serialize,
{
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_unstable_by_key(|&(key, _)| key);
    serializer.collect_map(entries)
}

/// An array of more than the 32 elements that serde knows.
pub mod boxed_array {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer, T: Serialize, const N: usize>(
        array: &[T; N],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(array)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: Deserialize<'de>, const N: usize>(
        deserializer: D,
    ) -> Result<Box<[T; N]>, D::Error> {
        let elements = Vec::<T>::deserialize(deserializer)?;
        elements.try_into().map_err(|_| D::Error::custom(format!("expected {N} elements")))
    }
}

/// Declares the tuple as which a struct is saved, for `#[serde(from, into)]`. In a table of millions,
/// the names of the fields would take most of the room.
macro_rules! saved_as_tuple {
    ($type:ident as $saved:ident { $($field:ident: $field_type:ty,)+ }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        struct $saved($($field_type),+);

        impl From<$type> for $saved {
            fn from($type { $($field),+ }: $type) -> $saved {
                $saved($($field),+)
            }
        }

        impl From<$saved> for $type {
            fn from($saved($($field),+): $saved) -> $type {
                $type { $($field),+ }
            }
        }
    };
}
pub(crate) use saved_as_tuple;
