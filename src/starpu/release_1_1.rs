//! Rewrites the records of StarPU 1.1 as those of 1.2, so that one decoder reads both.
//!
//! 1.1 names a running task by its address and its worker by a thread. The ids in its records of
//! dependencies appear nowhere else before a task is done, so those records are left out, and each
//! execution gets a number of ours.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::codes::OLD_SHIFT;
use super::codes::*;
use crate::base::{self, copy_fields, ensure};
use crate::fxt::{OwnedRecord, Record};

/// How many parameters the record of a worker's start has.
pub(super) const WORKER_PARAMETERS: usize = 5;
/// StarPU 1.1 is built for a few dozen workers.
const MAX_WORKERS: usize = 4096;
const NONE: u64 = u64::MAX;
/// These two codes went to other records later.
const USER_DEFINED_START: u32 = 0x5120;
const USER_DEFINED_END: u32 = 0x5121;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Rewriter {
    by_thread: BTreeMap<u64, OldWorker>,
    last_job: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct OldWorker {
    id: u64,
    node: u64,
    /// Our number for the task that it executes.
    job: Option<u64>,
}

impl Rewriter {
    /// The records that stand for this one, or `None` if it needs no change.
    pub fn rewrite(&mut self, record: Record) -> Option<Vec<OwnedRecord>> {
        let word = |index| record.word(index);
        let with =
            |code, words: &[u64], text: &[u8]| OwnedRecord::new(record.time, code, words, text);
        Some(match record.code {
            WORKER_INIT_START if record.count() == WORKER_PARAMETERS => {
                let [kind, id, device, node, thread] = [0, 1, 2, 3, 4].map(word);
                if self.by_thread.len() < MAX_WORKERS {
                    self.by_thread.insert(thread, OldWorker { id, node, job: None });
                }
                // Every worker has a thread of its own, and its core is not recorded.
                vec![with(record.code, &[kind, id, device, node, NONE, 1, thread], b"")]
            }
            START_CODELET_BODY => {
                let [_address, context, thread, has_name] = [0, 1, 2, 3].map(word);
                self.last_job += 1;
                let job = self.last_job;
                let (worker, node) = self.by_thread.get_mut(&thread).map_or((NONE, 0), |worker| {
                    worker.job = Some(job);
                    (worker.id, worker.node)
                });
                let words = [job, context, worker, node, has_name.min(1)];
                vec![with(record.code, &words, record.text(4).bytes())]
            }
            END_CODELET_BODY => {
                let [_address, size, footprint, _architecture, thread] = [0, 1, 2, 3, 4].map(word);
                let worker = self.by_thread.get_mut(&thread);
                let (job, worker) =
                    worker.map_or((0, NONE), |worker| (worker.job.take().unwrap_or(0), worker.id));
                vec![
                    with(record.code, &[job, size, footprint, worker, thread], b""),
                    with(TASK_DONE, &[job, thread], b""),
                ]
            }
            JOB_PUSH | JOB_POP => vec![with(record.code, &[NONE, word(1), word(2)], b"")],
            // No later record says that a message has arrived.
            code if code == MPI_IRECV_COMPLETE_END + OLD_SHIFT => {
                let arrival = [record.signed(0) as u64, record.signed(1) as u64, NONE, word(2)];
                vec![record.to_owned(), with(MPI_IRECV_TERMINATED, &arrival, b"")]
            }
            TASK_DONE | TASK_DEPS | TAG | TAG_DEPS | TAG_DONE => Vec::new(),
            // The hypervisor's end is never recorded.
            USER_DEFINED_START | USER_DEFINED_END | HYPERVISOR_BEGIN => Vec::new(),
            _ => return None,
        })
    }
}

impl Rewriter {
    pub fn to_base(&self) -> base::OldJobs {
        let workers = self.by_thread.iter().map(|(&thread, worker)| {
            (thread, copy_fields!(worker, base::OldWorker { id, node, job }))
        });
        base::OldJobs { by_thread: workers.collect(), last_job: self.last_job }
    }

    pub fn from_base(saved: base::OldJobs) -> base::Result<Rewriter> {
        ensure(saved.last_job <= base::MAX_COUNT, "an impossible count")?;
        let by_thread = saved.by_thread.0.convert(MAX_WORKERS, |(thread, worker)| {
            Ok((thread, copy_fields!(worker, OldWorker { id, node, job })))
        })?;
        Ok(Rewriter { by_thread, last_job: saved.last_job })
    }
}
