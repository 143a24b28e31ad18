//! The chain that held the run up: the last task to end, the task that released it, and so on back.
//!
//! Each task that ends is logged with the one that released it. When the log is full, the part of
//! the chain that lies in its older half is added to the totals, and that half is dropped.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::node::Gate;
use super::{ChainFigures, ChainStep, ChainTasks, ChainWait};
use crate::base::{self, List, copy_fields, ensure, member, word};
use crate::model::Validator;
use crate::model::{Model, NameId, seconds};
use crate::text::percent;

const LOGGED_TASKS: usize = 2048;
/// The time of further names is summed as one.
const MOST_NAMES: usize = 32;
/// The timeline gets this many of the latest steps, and as many of the longest before them.
const KEPT_STEPS: usize = 256;

/// A task that has ended.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(super) struct ChainLink {
    /// The number of the last task that it had to wait for.
    pub previous: u64,
    pub gate: Gate,
    /// For how long its worker fetched its input.
    pub fetching: u64,
    pub start: u64,
    pub end: u64,
    pub name: NameId,
    pub worker: u32,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub(super) struct KeptStep {
    start: u64,
    end: u64,
    wait: u64,
    waited_for: ChainWait,
    name: NameId,
    worker: u32,
}

impl KeptStep {
    fn length(&self) -> u64 {
        self.end - self.start + self.wait
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Breakdown {
    tasks: SmallVec<[(NameId, u64); 6]>,
    /// By `ChainWait::ALL`.
    pub waits: [u64; ChainWait::ALL.len()],
}

impl Breakdown {
    /// Gives one cause to each moment from `free`, when the task before it ended, until `end`.
    pub fn add_step(&mut self, link: &ChainLink, free: u64, end: u64) -> KeptStep {
        let start = link.start.clamp(free, end);
        let released = link.gate.time().clamp(free, start);
        let fetching = link.fetching.min(start - released);
        let waits = [
            (released - free, link.gate.cause()),
            (fetching, ChainWait::Transfer),
            (start - released - fetching, ChainWait::Worker),
        ];
        for (time, cause) in waits {
            self.waits[cause as usize] += time;
        }
        self.add_task(link.name, end - start);
        let (_, waited_for) = waits[0].max(waits[1]).max(waits[2]);
        let ChainLink { name, worker, .. } = *link;
        KeptStep { start, end, wait: start - free, waited_for, name, worker }
    }

    /// Without a sentence.
    pub fn figures(mut self, name_of: impl Fn(NameId) -> Arc<str>) -> ChainFigures {
        self.tasks.retain(|&mut (_, time)| time > 0);
        self.tasks.sort_by_key(|&(name, time)| (std::cmp::Reverse(time), name));
        let named = |&(name, time): &(NameId, u64)| ChainTasks {
            name: name_of(name),
            seconds: seconds(time),
        };
        let wait = |cause: ChainWait| seconds(self.waits[cause as usize]);
        ChainFigures {
            tasks: self.tasks.iter().map(named).collect(),
            worker_wait_seconds: wait(ChainWait::Worker),
            transfer_seconds: wait(ChainWait::Transfer),
            submission_seconds: wait(ChainWait::Submission),
            message_seconds: wait(ChainWait::Message),
            ..ChainFigures::default()
        }
    }

    fn add_task(&mut self, name: NameId, time: u64) {
        let is_full = self.tasks.len() >= MOST_NAMES;
        match self.tasks.iter_mut().find(|known| known.0 == name) {
            Some(known) => known.1 += time,
            None if is_full && name != NameId::OTHER => self.add_task(NameId::OTHER, time),
            None => self.tasks.push((name, time)),
        }
    }
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Chain {
    log: Vec<ChainLink>,
    /// How many tasks have left the log. Tasks are numbered from 1, in the order of their ends.
    dropped: u64,
    /// The totals cover the time before this.
    settled_until: u64,
    settled: Breakdown,
    /// The longest steps before that time, in no order, and how long a step must be to join them.
    steps: Vec<KeptStep>,
    shortest_step: u64,
}

impl Chain {
    /// Settles all that is logged, and leaves out the time from there until `time`.
    pub fn begin_at(&mut self, time: u64) {
        self.settle(self.log.len());
        self.settled_until = self.settled_until.max(time);
    }

    /// Drops all that is known. The tasks that follow go on with the same numbers.
    pub fn restart_at(&mut self, time: u64) {
        *self = Chain { dropped: self.latest(), settled_until: time, ..Chain::default() };
    }

    /// The number of the task that ended last.
    #[inline(always)]
    pub fn latest(&self) -> u64 {
        self.dropped + self.log.len() as u64
    }

    /// Returns the task's number.
    #[inline(always)]
    pub fn push(&mut self, link: ChainLink) -> u64 {
        if self.log.len() >= LOGGED_TASKS {
            self.settle(LOGGED_TASKS / 2);
        }
        self.log.push(link);
        self.latest()
    }

    /// The number of the task that this worker has ended last, or 0 if that has left the log.
    pub fn latest_on(&self, worker: u32) -> u64 {
        let place = self.log.iter().rposition(|link| link.worker == worker);
        place.map_or(0, |place| self.dropped + place as u64 + 1)
    }

    fn logged(&self, number: u64) -> Option<&ChainLink> {
        self.log.get(number.checked_sub(self.dropped + 1)? as usize)
    }

    /// When a task ended, or where the totals end if that is later or the task has left the log.
    pub fn end_of(&self, number: u64) -> u64 {
        self.logged(number).map_or(0, |link| link.end).max(self.settled_until)
    }

    /// Settles the chain within the first `count` tasks of the log, and drops those.
    #[cold]
    fn settle(&mut self, count: usize) {
        let mut last = self.latest();
        while last > self.dropped + count as u64 {
            last = self.logged(last).map_or(0, |link| link.previous);
        }
        let mut settled = std::mem::take(&mut self.settled);
        let mut steps = std::mem::take(&mut self.steps);
        self.walk(last, &mut settled, |step| {
            if step.length() > self.shortest_step {
                steps.push(step);
            }
        });
        if steps.len() > 2 * KEPT_STEPS {
            self.shortest_step = keep_longest(&mut steps);
        }
        self.settled_until = self.end_of(last);
        self.settled = settled;
        self.steps = steps;
        self.log.drain(..count);
        self.dropped += count as u64;
    }

    /// Goes back from a task to the settled time, and gives each moment on the way one cause.
    fn walk(&self, mut number: u64, breakdown: &mut Breakdown, mut visit: impl FnMut(KeptStep)) {
        let mut end = self.end_of(number);
        while let Some(link) = self.logged(number) {
            let free = self.end_of(link.previous).min(end);
            visit(breakdown.add_step(link, free, end));
            end = free;
            number = link.previous;
        }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(self.log.as_slice()) + size_of_val(self.steps.as_slice())
    }

    /// The chain's figures and its steps.
    pub fn figures(&self, model: &Model) -> (ChainFigures, Vec<ChainStep>) {
        let mut breakdown = self.settled.clone();
        let mut latest = Vec::new();
        let mut steps = self.steps.clone();
        self.walk(self.latest(), &mut breakdown, |step| {
            if latest.len() < KEPT_STEPS { latest.push(step) } else { steps.push(step) }
        });
        keep_longest(&mut steps);
        steps.extend(latest.into_iter().filter(|step| step.length() > 0));
        steps.sort_unstable_by_key(|step| (step.start, step.end));
        let shown = |step: KeptStep| ChainStep {
            start_seconds: seconds(step.start),
            end_seconds: seconds(step.end),
            wait_seconds: seconds(step.wait),
            waited_for: step.waited_for,
            worker: step.worker,
            name: model.name(step.name).clone(),
        };
        let figures = breakdown.figures(|name| model.name(name).clone());
        (figures, steps.into_iter().map(shown).collect())
    }
}

/// Keeps the longest steps, and returns the length of the longest that went.
fn keep_longest(steps: &mut Vec<KeptStep>) -> u64 {
    if steps.len() <= KEPT_STEPS {
        return 0;
    }
    let by_length = |step: &KeptStep| (std::cmp::Reverse(step.length()), step.start);
    let length = steps.select_nth_unstable_by_key(KEPT_STEPS, by_length).1.length();
    steps.truncate(KEPT_STEPS);
    length
}

impl ChainFigures {
    pub fn task_seconds(&self) -> f64 {
        self.tasks.iter().map(|tasks| tasks.seconds).sum()
    }

    pub fn total_seconds(&self) -> f64 {
        self.task_seconds()
            + self.worker_wait_seconds
            + self.transfer_seconds
            + self.submission_seconds
            + self.message_seconds
            + self.sending_seconds
    }
}

/// Names the four largest parts, of those that reach a hundredth.
pub(super) fn sentence(chain: &ChainFigures) -> String {
    let total = chain.total_seconds();
    let tasks = chain.tasks.iter().take(4);
    let mut parts: Vec<_> =
        tasks.map(|tasks| (tasks.seconds, format!("in {}", super::quoted(&tasks.name)))).collect();
    parts.extend([
        (chain.worker_wait_seconds, "waiting for a worker".into()),
        (chain.transfer_seconds, "waiting for transfers".into()),
        (chain.submission_seconds, "waiting for the application".into()),
        (chain.message_seconds, "waiting for messages".into()),
        (chain.sending_seconds, "waiting to send".into()),
    ]);
    parts.retain(|part| part.0 > total / 100.0);
    parts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let parts =
        parts.iter().take(4).map(|(time, what)| format!("{} {what}", percent(time / total)));
    match parts.collect::<Vec<_>>().as_slice() {
        [] => String::new(),
        parts => format!("The chain that held the run up spent {}.", parts.join(", ")),
    }
}

impl Chain {
    pub fn to_base(&self) -> base::Chain {
        let log = self.log.iter().map(|link| {
            copy_fields!(
                link,
                base::ChainLink {
                    previous,
                    gate: link.gate.0,
                    fetching,
                    start,
                    end,
                    name: link.name.0,
                    worker
                }
            )
        });
        let steps = self.steps.iter().map(|step| {
            copy_fields!(
                step,
                base::ChainStep {
                    start,
                    end,
                    wait,
                    waited_for: word(step.waited_for),
                    name: step.name.0,
                    worker
                }
            )
        });
        let settled = base::ChainTotals {
            tasks: self.settled.tasks.iter().map(|&(name, time)| (name.0, time)).collect(),
            waits: List::of(&self.settled.waits),
        };
        copy_fields!(
            self,
            base::Chain {
                log: log.collect(),
                dropped,
                settled_until,
                settled: settled,
                steps: steps.collect(),
                shortest_step
            }
        )
    }

    pub fn from_base(saved: base::Chain, valid: &Validator) -> base::Result<Chain> {
        valid.counts([saved.dropped])?;
        valid.times([saved.settled_until])?;
        let parts = saved
            .settled
            .tasks
            .iter()
            .map(|part| part.1)
            .chain(saved.settled.waits.iter().copied());
        valid.times([parts.fold(0, u64::saturating_add)])?;
        let mut ended = saved.dropped;
        let log = saved.log.convert(LOGGED_TASKS, |link| {
            // Else the walk back along the chain would never end.
            ensure(link.previous <= ended, "a task has waited for a later one")?;
            ended += 1;
            valid.times([link.end])?;
            Ok(copy_fields!(
                link,
                ChainLink {
                    previous,
                    gate: Gate(link.gate),
                    fetching,
                    start,
                    end,
                    name: valid.name(link.name)?,
                    worker
                }
            ))
        })?;
        let steps = saved.steps.convert(2 * KEPT_STEPS, |step| {
            ensure(step.start <= step.end, "a task ends before its start")?;
            valid.times([step.end, step.wait])?;
            Ok(copy_fields!(
                step,
                KeptStep {
                    start,
                    end,
                    wait,
                    waited_for: member(&step.waited_for)?,
                    name: valid.name(step.name)?,
                    worker
                }
            ))
        })?;
        let settled = Breakdown {
            tasks: saved
                .settled
                .tasks
                .convert(MOST_NAMES + 1, |(name, time)| Ok((valid.name(name)?, time)))?,
            waits: valid.by_chain_wait(&saved.settled.waits)?,
        };
        Ok(copy_fields!(
            saved,
            Chain {
                log: log,
                dropped,
                settled_until,
                settled: settled,
                steps: steps,
                shortest_step
            }
        ))
    }
}
