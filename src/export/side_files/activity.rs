//! activity.data: each worker's executing and sleeping time by period, and the two counts.

use super::RankContext;
use crate::export::buffer::Buffer;
use crate::model::{Change, Model, QueueStep, QueueSums};
use crate::starpu::{self, NoteEvent, Step};

/// A period ends at the first task's end or waking after this long.
const PERIOD: u64 = 75_000_000;

#[derive(Default)]
pub(super) struct ActivityFile {
    pub out: Buffer,
    periods: Vec<Period>,
    pub sums: QueueSums,
}

#[derive(Clone, Copy, Default)]
struct Period {
    start: u64,
    executing: u64,
    sleeping: u64,
    asleep_since: Option<u64>,
}

impl ActivityFile {
    #[inline(always)]
    pub fn apply(&mut self, context: &RankContext, model: &Model, time: u64, change: Change) {
        match change {
            Change::Queue { step, .. } => self.count(model, time, step),
            Change::ThreadActivity {
                thread,
                step: Step::Set,
                activity: starpu::Activity::Sleeping,
                ..
            } => {
                if let Some(&worker) = model.threads()[thread].workers.first() {
                    self.periods[worker].asleep_since = Some(time);
                }
            }
            Change::Woken { worker } => {
                let slept = time.saturating_sub(self.periods[worker].asleep_since.unwrap_or(time));
                self.add(model, time, worker, 0, slept);
            }
            Change::TaskEnded { worker, execution: Some(execution), .. } => {
                self.add(
                    model,
                    time,
                    worker,
                    time.saturating_sub(context.clock.at(execution.start)),
                    0,
                );
            }
            Change::WorkerAdded { worker } => {
                let worker = &model.workers()[worker];
                self.out.put(format!(
                    "name\t{}\t{} {}\n",
                    worker.id,
                    worker.kind.title(),
                    worker.device
                ));
                self.periods.push(Period::default());
            }
            Change::WorkerReady { worker } => {
                self.periods[worker] = Period { start: time, ..Period::default() }
            }
            Change::Note { note: NoteEvent::Profiling { status }, .. } => {
                self.out.put("set_profiling\t").fine_time(time).put("\t").signed(status).put("\n");
            }
            Change::Resumed => self.sums = QueueSums::after_pause(model),
            _ => {}
        }
    }

    fn count(&mut self, model: &Model, time: u64, step: QueueStep) {
        let submitted = self.sums.add(step, model);
        if step != QueueStep::Submit {
            self.out.put("cnt_ready\t").fine_time(time).put("\t").signed(self.sums.ready).put("\n");
        }
        if let Some(submitted) = submitted {
            self.out.put("cnt_submitted\t").fine_time(time).put("\t").signed(submitted).put("\n");
        }
    }

    fn add(&mut self, model: &Model, time: u64, worker: usize, executing: u64, sleeping: u64) {
        let period = &mut self.periods[worker];
        period.executing = period.executing.saturating_add(executing);
        period.sleeping = period.sleeping.saturating_add(sleeping);
        let elapsed = time.saturating_sub(period.start);
        if elapsed > PERIOD {
            self.out.number(model.workers()[worker].id.into());
            for value in [time, elapsed, period.executing, period.sleeping] {
                self.out.put("\t").millionths(value).put("000");
            }
            self.out.put("\n");
            *period = Period { start: time, executing: 0, sleeping: 0, ..*period };
        }
    }
}
