//! A location's own definitions, which turn its ids and times into the archive's.

use foldhash::HashMap;

use super::codes::{CLOCK_OFFSET, ID_MAP};
use super::records::Records;
use crate::foreign::Fault;
use crate::foreign::source::Fields;

/// The kinds of id that the events which fxtail reads can hold.
#[derive(Clone, Copy)]
pub enum IdKind {
    String = 0,
    Attribute = 1,
    Region = 3,
    Metric = 5,
    Communicator = 6,
    CallingContext = 10,
}

#[derive(Default)]
pub struct LocalDefinitions {
    /// By kind and local id. An id that maps to itself is left out.
    ids: HashMap<(u8, u64), u64>,
    /// Local times, in order, and what must be added at each.
    offsets: Vec<(u64, i64)>,
}

impl LocalDefinitions {
    /// `room` is how many more entries the archive's locations may have between them.
    pub fn read(mut records: Records, room: &mut usize) -> Result<LocalDefinitions, Fault> {
        let mut local = LocalDefinitions::default();
        while let Some(kind) = records.next()? {
            local.add(kind, records.fields());
            if local.ids.len() + local.offsets.len() > *room {
                return Err(Fault::Refused("the archive maps more than 16 million ids".into()));
            }
        }
        *room -= local.ids.len() + local.offsets.len();
        local.offsets.sort_unstable();
        local.offsets.dedup_by_key(|(time, _)| *time);
        Ok(local)
    }

    fn add(&mut self, kind: u8, mut fields: Fields) -> Option<()> {
        if kind == CLOCK_OFFSET {
            self.offsets.push((fields.unsigned(8)?, fields.number()? as i64));
        } else if kind == ID_MAP {
            let id_kind = fields.byte()?;
            let count = fields.number()?;
            let is_sparse = fields.byte()? != 0;
            for index in 0..count {
                let local = if is_sparse { fields.number()? } else { index };
                let global = fields.number()?;
                if local != global {
                    self.ids.insert((id_kind, local), global);
                }
            }
        }
        Some(())
    }

    pub fn global_id(&self, kind: IdKind, local: u64) -> u64 {
        self.ids.get(&(kind as u8, local)).copied().unwrap_or(local)
    }

    /// Interpolates between the nearest offsets. The first and last slopes go on outwards.
    pub fn global_time(&self, ticks: u64) -> u64 {
        let later = self.offsets.partition_point(|&(time, _)| time < ticks);
        let later = later.max(1).min(self.offsets.len().saturating_sub(1));
        let offset = match self.offsets[later.saturating_sub(1)..] {
            [] => 0,
            [(_, only)] => only,
            [(start, first), (end, second), ..] => {
                let slope = (second as f64 - first as f64) / (end - start) as f64;
                let since = (i128::from(ticks) - i128::from(start)) as f64;
                first.saturating_add((slope * since).round() as i64)
            }
        };
        ticks.saturating_add_signed(offset)
    }
}
