//! A table of pending tasks that costs little more than its values.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

/// The values lie side by side, so the hash table's spare room costs only its keys.
pub struct JobTable<T> {
    slots: HashMap<u64, u32>,
    values: Vec<T>,
    free: Vec<u32>,
    /// The records of one task come in a row.
    latest: Option<(u64, u32)>,
}

impl<T> Default for JobTable<T> {
    fn default() -> Self {
        JobTable { slots: HashMap::default(), values: Vec::new(), free: Vec::new(), latest: None }
    }
}

impl<T: Default> JobTable<T> {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn get_mut(&mut self, job: u64) -> Option<&mut T> {
        let slot = match self.latest {
            Some((latest, slot)) if latest == job => slot,
            _ => self.latest.insert((job, *self.slots.get(&job)?)).1,
        };
        self.values.get_mut(slot as usize)
    }

    /// The job's value, which starts as the default.
    #[inline]
    pub fn entry(&mut self, job: u64) -> &mut T {
        let slot = match self.latest {
            Some((latest, slot)) if latest == job => slot,
            _ => match self.slots.entry(job) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => *entry.insert(self.free.pop().unwrap_or_else(|| {
                    self.values.push(T::default());
                    (self.values.len() - 1) as u32
                })),
            },
        };
        self.latest = Some((job, slot));
        &mut self.values[slot as usize]
    }

    #[inline]
    pub fn remove(&mut self, job: u64) -> Option<T> {
        let slot = self.slots.remove(&job)?;
        self.latest = None;
        self.free.push(slot);
        Some(std::mem::take(&mut self.values[slot as usize]))
    }

    /// In rising order.
    pub fn jobs(&self) -> Vec<u64> {
        let mut jobs: Vec<u64> = self.slots.keys().copied().collect();
        jobs.sort_unstable();
        jobs
    }
}
