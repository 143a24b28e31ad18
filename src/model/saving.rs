//! How tables are saved that serde cannot save by itself, or not in one fixed order.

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
