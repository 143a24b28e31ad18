//! Finds the application's waits that leave no record, such as for a tag or in an MPI barrier.
//!
//! Taken for its own work, they would last as long whatever is changed. A silence that ends just after
//! the job's last pending task has ended is taken for a wait for all those tasks.

use super::recorder::Program;
use super::steps::{Action, LEAST_SILENCE, MPI_WAKE_UP, Step, WAKE_UP};

/// A time in which some task of the job is always pending.
struct BusySpan {
    from: u64,
    to: u64,
    /// Where its tasks end in `BusySpans::tasks`.
    tasks_end: usize,
    /// The node that follows all its tasks, if a thread waits for them.
    meeting: Option<u32>,
}

pub(super) struct BusySpans {
    spans: Vec<BusySpan>,
    tasks: Vec<u32>,
    wake_up: u64,
    next_node: u32,
}

impl BusySpans {
    /// `submissions` and `ends` are by node, and `next_node` is the first number that no node has.
    pub fn of(
        mut tasks: Vec<u32>,
        submissions: &[u64],
        ends: &[u64],
        ranks: usize,
        next_node: u32,
    ) -> BusySpans {
        tasks.sort_by_key(|&task| submissions[task as usize]);
        let mut spans: Vec<BusySpan> = Vec::new();
        for (tasks_end, &task) in (1..).zip(&tasks) {
            let (from, to) = (submissions[task as usize], ends[task as usize]);
            match spans.last_mut().filter(|span| from <= span.to) {
                Some(span) => (span.to, span.tasks_end) = (span.to.max(to), tasks_end),
                None => spans.push(BusySpan { from, to, tasks_end, meeting: None }),
            }
        }
        let wake_up = if ranks > 1 { MPI_WAKE_UP } else { WAKE_UP };
        BusySpans { spans, tasks, wake_up, next_node }
    }

    /// Returns the program's steps with its waits among them, and for how long it was otherwise silent
    /// while tasks were pending.
    pub fn add_waits(&mut self, program: Program) -> (Vec<Step>, u64) {
        let (mut steps, mut waits, mut unclear) = (program.steps, Vec::new(), 0);
        for silence in program.silences {
            let first = self.spans.partition_point(|span| span.to <= silence.from);
            let ended = self.spans.partition_point(|span| span.to <= silence.to);
            let awaited = self.spans[first..ended.max(first)].last_mut().filter(|span| {
                let (waited, after) =
                    (span.to.saturating_sub(silence.from), silence.to.saturating_sub(span.to));
                waited >= LEAST_SILENCE && after <= self.wake_up.min(waited)
            });
            if let Some(span) = awaited {
                let meeting = *span.meeting.get_or_insert(self.next_node);
                self.next_node = self.next_node.max(meeting + 1);
                steps[silence.step].delay = silence.to.saturating_sub(span.to);
                waits.push((silence.step, meeting));
            } else {
                for span in self.spans[first..].iter().take_while(|span| span.from < silence.to) {
                    unclear += span.to.min(silence.to).saturating_sub(span.from.max(silence.from));
                }
            }
        }
        if waits.is_empty() {
            return (steps, unclear);
        }
        let (mut all, mut waits) = (Vec::new(), waits.into_iter().peekable());
        for (index, step) in steps.into_iter().enumerate() {
            if let Some((_, meeting)) = waits.next_if(|&(before, _)| before == index) {
                all.push(Step { delay: 0, action: Action::Await(meeting) });
            }
            all.push(step);
        }
        (all, unclear)
    }

    /// Adds the edges from the tasks to their meetings. Returns how many nodes there are with those.
    pub fn add_edges(self, edges: &mut Vec<(u32, u32)>) -> usize {
        let mut start = 0;
        for span in &self.spans {
            if let Some(meeting) = span.meeting {
                edges.extend(self.tasks[start..span.tasks_end].iter().map(|&task| (task, meeting)));
                start = span.tasks_end;
            }
        }
        self.next_node as usize
    }
}
