//! The shape of the pending graph: how many tasks lie at each depth. The time left rests on it.

use serde::{Deserialize, Serialize};

/// How many of the deepest levels are counted one by one. They hold the run's narrow tail.
const COUNTED_LEVELS: u32 = 1024;

#[derive(Deserialize, Serialize)]
pub(super) struct Levels {
    /// By the level's low bits.
    #[serde(with = "crate::model::saving::boxed_array")]
    counts: Box<[u32; COUNTED_LEVELS as usize]>,
    pub deepest: u32,
    /// The level of the task that ended last. A task that waits for nothing comes right after it.
    pub reached: u32,
}

/// How many times the mean task it takes to run what is pending.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepsLeft {
    /// With the best of schedulers.
    pub fewest: f64,
    /// If each level waits for the whole of the one before.
    pub most: f64,
}

impl Default for Levels {
    fn default() -> Levels {
        Levels { counts: Box::new([0; COUNTED_LEVELS as usize]), deepest: 0, reached: 0 }
    }
}

impl Levels {
    #[inline(always)]
    fn count_of(&mut self, level: u32) -> Option<&mut u32> {
        let is_counted = self.deepest.wrapping_sub(level) < COUNTED_LEVELS;
        is_counted.then(|| &mut self.counts[(level % COUNTED_LEVELS) as usize])
    }

    #[inline(always)]
    pub fn add(&mut self, level: u32) {
        if level > self.deepest {
            self.deepen(level);
        }
        if let Some(count) = self.count_of(level) {
            *count = count.wrapping_add(1);
        }
    }

    fn deepen(&mut self, level: u32) {
        for fresh in (self.deepest + 1..=level).take(COUNTED_LEVELS as usize) {
            self.counts[(fresh % COUNTED_LEVELS) as usize] = 0;
        }
        self.deepest = level;
    }

    #[inline(always)]
    pub fn remove(&mut self, level: u32) {
        if let Some(count) = self.count_of(level) {
            *count = count.saturating_sub(1);
        }
    }

    /// The deepest levels take a step each however few tasks they have, and the tasks before them
    /// keep all workers busy at best. The worst place to draw that line gives the fewest steps.
    pub fn steps_left(&self, tasks: u64, workers: usize) -> StepsLeft {
        let workers = workers.max(1) as f64;
        let mut earlier_tasks = tasks as f64;
        let mut steps = StepsLeft { fewest: earlier_tasks / workers, most: 0.0 };
        let mut levels = 0.0;
        let shallowest = self.deepest.saturating_sub(COUNTED_LEVELS - 1);
        for level in (shallowest..=self.deepest).rev() {
            let count =
                f64::from(self.counts[(level % COUNTED_LEVELS) as usize]).min(earlier_tasks);
            if count > 0.0 {
                levels += 1.0;
                earlier_tasks -= count;
                steps.fewest = steps.fewest.max(levels + earlier_tasks / workers);
                steps.most += (count / workers).ceil();
            }
        }
        let earlier_levels = f64::from(shallowest.saturating_sub(self.reached)).min(earlier_tasks);
        steps.fewest = steps.fewest.max(levels + earlier_levels);
        steps.most += earlier_levels.max(earlier_tasks / workers);
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_tail_adds_to_the_work_before_it() {
        let mut levels = Levels::default();
        (0..80).for_each(|_| levels.add(1));
        (2..=11).for_each(|level| levels.add(level));
        assert_eq!(levels.steps_left(90, 8), StepsLeft { fewest: 20.0, most: 20.0 });
    }

    #[test]
    fn a_chain_takes_a_step_for_each_task_however_long_it_is() {
        let mut levels = Levels::default();
        (1..=5000).for_each(|level| levels.add(level));
        assert_eq!(levels.steps_left(5000, 8), StepsLeft { fewest: 5000.0, most: 5000.0 });
    }
}
