//! One execution of a task on a worker.

use serde::{Deserialize, Serialize};

use super::NameId;
use crate::base::{self, List, copy_fields, ensure};
use crate::model::Validator;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Execution {
    pub job: u64,
    pub name: NameId,
    pub start: u64,
    /// The end of the worker's previous task, if the gap since was short; else `start`.
    pub smoothed_start: u64,
    /// 0 until the details have come, and if the program gave none.
    pub kiloflops: u64,
    pub order: u64,
    pub iterations: [i64; 2],
    /// 0xRRGGBB, or 0 for none.
    pub color: u32,
}

impl Execution {
    pub(super) fn to_base(self) -> base::Execution {
        copy_fields!(
            self,
            base::Execution {
                name: self.name.0,
                job,
                start,
                smoothed_start,
                kiloflops,
                order,
                iterations,
                color
            }
        )
    }

    /// Those of one worker.
    pub(super) fn all_from_base(
        saved: List<base::Execution>,
        valid: &Validator,
    ) -> base::Result<Vec<Execution>> {
        saved.convert(MAX_IN_FLIGHT, |task| {
            valid.times([task.start])?;
            ensure(
                task.smoothed_start <= task.start,
                "a task's smoothed start lies after its real one",
            )?;
            Ok(copy_fields!(
                task,
                Execution {
                    name: valid.name(task.name)?,
                    job,
                    start,
                    smoothed_start,
                    kiloflops,
                    order,
                    iterations,
                    color
                }
            ))
        })
    }
}

/// A GPU's pipeline is a few tasks deep. More means that ends were missed.
pub(super) const MAX_IN_FLIGHT: usize = 64;
