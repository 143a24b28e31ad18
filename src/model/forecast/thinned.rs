//! A list that covers a run of any length evenly, in bounded memory.

use serde::{Deserialize, Serialize};

use crate::base::{self, copy_fields, ensure};
use crate::model::Validator;

/// Keeps every item at first, then every second, fourth and so on. The latest is always kept.
#[derive(Deserialize, Serialize)]
pub(super) struct Thinned<T, const MOST: usize> {
    items: Vec<T>,
    pushed: u64,
    stride: u64,
}

impl<T, const MOST: usize> Default for Thinned<T, MOST> {
    fn default() -> Self {
        Thinned { items: Vec::new(), pushed: 0, stride: 1 }
    }
}

impl<T, const MOST: usize> Thinned<T, MOST> {
    pub fn push(&mut self, item: T) {
        if self.pushed > 0 && !(self.pushed - 1).is_multiple_of(self.stride) {
            self.items.pop();
        }
        if self.items.len() >= MOST {
            let mut keep = false;
            self.items.retain(|_| {
                keep = !keep;
                keep
            });
            self.stride *= 2;
        }
        self.items.push(item);
        self.pushed += 1;
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }
}

impl<T, const MOST: usize> Thinned<T, MOST> {
    pub fn to_base<S>(&self, copy: impl Fn(&T) -> S) -> base::Thinned<S> {
        base::Thinned {
            items: self.items.iter().map(copy).collect(),
            pushed: self.pushed,
            stride: self.stride,
        }
    }

    pub fn from_base<S>(
        saved: base::Thinned<S>,
        valid: &Validator,
        rebuild: impl FnMut(S) -> base::Result<T>,
    ) -> base::Result<Self> {
        valid.counts([saved.pushed, saved.stride])?;
        ensure(saved.stride.is_power_of_two(), "an impossible stride")?;
        Ok(copy_fields!(
            saved,
            Thinned { items: saved.items.convert(MOST, rebuild)?, pushed, stride }
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_and_the_latest_stay_with_even_steps_between() {
        let mut list = Thinned::<u32, 8>::default();
        (0..100).for_each(|item| list.push(item));
        assert_eq!(list.items(), [0, 16, 32, 48, 64, 80, 96, 99]);
    }
}
