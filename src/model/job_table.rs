//! A table of pending tasks that costs little more than its values.

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const NO_SLOT: u32 = u32::MAX;
const SMALLEST_RING: usize = 64;
/// So few free slots are not worth the work of compacting.
const SPARE_SLOTS: usize = 4096;

/// StarPU counts jobs up, so an id's low bits nearly always find its slot, with no hashing and in
/// memory that was just used. A hash table takes the ids whose place in the ring is taken.
pub struct JobTable<T> {
    /// Its length is a power of two.
    ring: Vec<u32>,
    displaced: HashMap<u64, u32>,
    slots: Vec<(u64, T)>,
    free: Vec<u32>,
}

impl<T> Default for JobTable<T> {
    fn default() -> Self {
        JobTable {
            ring: vec![NO_SLOT; SMALLEST_RING],
            displaced: HashMap::default(),
            slots: Vec::new(),
            free: Vec::new(),
        }
    }
}

impl<T: Default> JobTable<T> {
    /// A slot, and up to four places in the ring.
    const ENTRY_BYTES: usize = size_of::<(u64, T)>() + 4 * size_of::<u32>();

    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    #[inline(always)]
    fn place(&self, job: u64) -> usize {
        job as usize & (self.ring.len() - 1)
    }

    #[inline(always)]
    fn find(&self, job: u64) -> Option<usize> {
        let slot = self.ring[self.place(job)] as usize;
        match self.slots.get(slot) {
            Some(found) if found.0 == job => Some(slot),
            _ if self.displaced.is_empty() => None,
            _ => self.find_displaced(job),
        }
    }

    #[inline(never)]
    fn find_displaced(&self, job: u64) -> Option<usize> {
        self.displaced.get(&job).map(|&slot| slot as usize)
    }

    #[inline(always)]
    pub fn get(&self, job: u64) -> Option<&T> {
        self.find(job).map(|slot| &self.slots[slot].1)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, job: u64) -> Option<&mut T> {
        self.find(job).map(|slot| &mut self.slots[slot].1)
    }

    /// The job's value, which starts as the default.
    #[inline(always)]
    pub fn entry(&mut self, job: u64) -> &mut T {
        let slot = self.find(job).unwrap_or_else(|| self.insert(job));
        &mut self.slots[slot].1
    }

    fn insert(&mut self, job: u64) -> usize {
        if self.len() * 2 >= self.ring.len() {
            self.grow();
        }
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push((job, T::default()));
            (self.slots.len() - 1) as u32
        });
        self.slots[slot as usize].0 = job;
        self.link(slot);
        slot as usize
    }

    #[inline]
    fn link(&mut self, slot: u32) {
        let job = self.slots[slot as usize].0;
        let place = self.place(job);
        if self.ring[place] == NO_SLOT {
            self.ring[place] = slot;
        } else {
            self.displaced.insert(job, slot);
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![NO_SLOT; self.ring.len() * 2];
        let ring = std::mem::replace(&mut self.ring, larger);
        let displaced = std::mem::take(&mut self.displaced);
        ring.into_iter()
            .filter(|&slot| slot != NO_SLOT)
            .chain(displaced.into_values())
            .for_each(|slot| self.link(slot));
    }

    #[inline]
    pub fn remove(&mut self, job: u64) -> Option<T> {
        let slot = self.find(job)?;
        let place = self.place(job);
        if self.ring[place] == slot as u32 {
            self.ring[place] = NO_SLOT;
        } else {
            self.displaced.remove(&job);
        }
        self.free.push(slot as u32);
        Some(std::mem::take(&mut self.slots[slot].1))
    }

    /// In rising order of the jobs.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u64, &T)> {
        let used = self.ring.iter().filter(|&&slot| slot != NO_SLOT).chain(self.displaced.values());
        let mut slots: Vec<u32> = used.copied().collect();
        slots.sort_unstable_by_key(|&slot| self.slots[slot as usize].0);
        slots.into_iter().map(|slot| {
            let (job, value) = &self.slots[slot as usize];
            (*job, value)
        })
    }

    /// In rising order.
    pub fn jobs(&self) -> Vec<u64> {
        self.iter().map(|(job, _)| job).collect()
    }

    /// Without what the values hold on the heap.
    pub fn memory_bytes(&self) -> usize {
        self.len() * Self::ENTRY_BYTES
    }

    /// Removes the lowest jobs until the rest fit in `keep_bytes`, and gives the memory back.
    /// Returns how many went.
    pub fn forget_oldest(&mut self, keep_bytes: usize, mut forget: impl FnMut(u64, T)) -> u64 {
        let excess = self.len().saturating_sub(keep_bytes / Self::ENTRY_BYTES);
        if excess > 0 {
            for job in self.jobs().into_iter().take(excess) {
                self.remove(job).into_iter().for_each(|value| forget(job, value));
            }
            self.compact();
        }
        excess as u64
    }

    /// Compacts the table if most of its slots are free.
    pub fn release_spare_memory(&mut self) {
        if self.free.len() > SPARE_SLOTS + self.len() {
            self.compact();
        }
    }

    /// Gives back the memory of the free slots, without ever holding two copies of the values.
    fn compact(&mut self) {
        let mut is_free = vec![false; self.slots.len()];
        for slot in std::mem::take(&mut self.free) {
            is_free[slot as usize] = true;
        }
        let mut is_free = is_free.into_iter();
        self.slots.retain(|_| is_free.next() == Some(false));
        self.slots.shrink_to_fit();
        self.ring = vec![NO_SLOT; (self.slots.len() * 2).next_power_of_two().max(SMALLEST_RING)];
        self.displaced = HashMap::default();
        (0..self.slots.len() as u32).for_each(|slot| self.link(slot));
    }
}

impl<T: Default + Serialize> Serialize for JobTable<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, T: Default + Deserialize<'de>> Deserialize<'de> for JobTable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let slots = Vec::<(u64, T)>::deserialize(deserializer)?;
        if !slots.is_sorted_by(|earlier, later| earlier.0 < later.0) {
            return Err(serde::de::Error::custom("jobs out of order"));
        }
        let mut table = JobTable { slots, ..JobTable::default() };
        table.compact();
        Ok(table)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_as_a_map_whatever_the_ids() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut table, mut map) = (JobTable::<u32>::default(), std::collections::BTreeMap::new());
        for _ in 0..20_000 {
            let job = random.u64(..300) << (4 * random.u32(..4));
            if random.u8(..3) == 0 {
                assert_eq!(table.remove(job), map.remove(&job));
            } else {
                *table.entry(job) += 1;
                *map.entry(job).or_default() += 1;
            }
            assert_eq!(
                (table.get_mut(job).copied(), table.len()),
                (map.get(&job).copied(), map.len())
            );
        }
        let saved = crate::model::saving::to_bytes(&table);
        let mut table: JobTable<u32> = crate::model::saving::read(&mut &saved[..]).unwrap();
        let forget = |job, value| assert_eq!(map.pop_first(), Some((job, value)));
        assert!(table.forget_oldest(table.memory_bytes() / 3, forget) > 100);
        assert!(table.iter().eq(map.iter().map(|(&job, value)| (job, value))));
        assert!(map.iter().all(|(&job, value)| table.get(job) == Some(value)));
    }
}
