//! Lists whose memory is counted while they are read. One byte of a file can stand for an empty
//! list that takes 24, so a limit on the file's size would not be enough.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Result, ensure};

/// What the allocator takes for an item's own text or list.
const ALLOCATION_BYTES: usize = 32;

thread_local! {
    /// How many more bytes the lists that this thread reads may take.
    static ROOM: Cell<u64> = const { Cell::new(0) };
}

#[derive(PartialEq, Serialize)]
#[serde(transparent)]
pub struct List<T>(pub Vec<T>);

/// A map, in the order of its keys.
pub struct Pairs<K, V>(pub List<(K, V)>);

pub(super) fn with_room<T>(bytes: u64, read: impl FnOnce() -> T) -> T {
    ROOM.set(bytes);
    read()
}

/// An empty vector for this many items, if there is room for them.
fn allocate<T, E: Error>(items: Option<usize>) -> std::result::Result<Vec<T>, E> {
    let each = size_of::<T>() + if std::mem::needs_drop::<T>() { ALLOCATION_BYTES } else { 0 };
    let items = items.ok_or_else(|| E::custom("a list has no length"))?;
    let left = ROOM.get().checked_sub((items as u64).saturating_mul(each as u64));
    ROOM.set(left.ok_or_else(|| E::custom("it would take more memory than is allowed"))?);
    Ok(Vec::with_capacity(items))
}

impl<T> List<T> {
    /// The items, unless there are more than `most`.
    pub fn at_most(self, most: usize) -> Result<Vec<T>> {
        ensure(self.len() <= most, "a list is longer than any that fxtail writes")?;
        Ok(self.0)
    }

    /// As `at_most`, with each item converted.
    pub fn convert<U, C: FromIterator<U>>(
        self,
        most: usize,
        convert: impl FnMut(T) -> Result<U>,
    ) -> Result<C> {
        self.at_most(most)?.into_iter().map(convert).collect()
    }
}

impl<T: Copy> List<T> {
    pub fn of(items: &[T]) -> List<T> {
        List(items.to_vec())
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        List(Vec::new())
    }
}

impl<T> std::ops::Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        List(items.into_iter().collect())
    }
}

impl<K: Ord, V> FromIterator<(K, V)> for Pairs<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().collect();
        pairs.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Pairs(List(pairs))
    }
}

impl<K: Ord + Copy, V: Copy> Pairs<K, V> {
    pub fn of<'a>(map: impl IntoIterator<Item = (&'a K, &'a V)>) -> Self
    where
        (K, V): 'a,
    {
        map.into_iter().map(|(&key, &value)| (key, value)).collect()
    }

    /// As a map of any type, unless there are more than `most`.
    pub fn at_most<C: FromIterator<(K, V)>>(self, most: usize) -> Result<C> {
        self.0.convert(most, Ok)
    }
}

impl<K: Serialize, V: Serialize> Serialize for Pairs<K, V> {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

struct Counting<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Counting<List<T>> {
    type Value = List<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<List<T>, A::Error> {
        let mut list = allocate(items.size_hint())?;
        while let Some(item) = items.next_element()? {
            list.push(item);
        }
        Ok(List(list))
    }
}

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for Counting<Pairs<K, V>> {
    type Value = Pairs<K, V>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut map: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        let mut pairs = allocate(map.size_hint())?;
        while let Some(pair) = map.next_entry()? {
            pairs.push(pair);
        }
        Ok(Pairs(List(pairs)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        from.deserialize_seq(Counting::<Self>(PhantomData))
    }
}

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Pairs<K, V> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        from.deserialize_map(Counting::<Self>(PhantomData))
    }
}
