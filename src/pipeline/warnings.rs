//! What the user should know of a trace's damage.

use serde::{Deserialize, Serialize};

use super::{Identity, Pipeline};
use crate::base::{self, copy_fields};
use crate::fxt::Damage;
use crate::model::Sink;
use crate::model::anomaly::Anomaly;
use crate::model::vocabulary::Caveat;

const MAX_WARNINGS: usize = 20;

/// Something wrong with the trace that the user should know. The caller adds the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Warning {
    #[error(
        "at offset {}: skipped {} bytes {}; {}", .0.offset, .0.length, .0.kind,
        if .0.resumed { "reading goes on after them" } else { "nothing follows" }
    )]
    Damage(Damage),
    #[error("at offset {}: skipping bytes {}; their end has not arrived yet", .0.offset, .0.kind)]
    OpenDamage(Damage),
    #[error(
        "at offset {offset}: no setup record, so this is only the end of a run; after Ctrl-C, a job that \
         goes on overwrites its trace with such a stub when it shuts down"
    )]
    Stub { offset: u64 },
    #[error(
        "at offset {offset}: the records that follow are another job's and are left out; two jobs wrote this file at once"
    )]
    OtherWriter { offset: u64 },
    #[error("{}", Caveat::LayoutUncertain.explanation())]
    LayoutUncertain,
    #[error("further damage is counted, but not reported")]
    TooMany,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Warnings {
    untaken: Vec<Warning>,
    count: usize,
    /// Where the latest damage ended, until it is known whose records follow.
    resumed_at: Option<u64>,
    reported_open_damage: Option<u64>,
    reported_stub: bool,
    pub first_damage: Option<Damage>,
}

impl Warnings {
    pub fn add(&mut self, warning: Warning) {
        self.count += 1;
        if self.count < MAX_WARNINGS {
            self.untaken.push(warning);
        } else if self.count == MAX_WARNINGS {
            self.untaken.push(Warning::TooMany);
        }
    }

    pub fn add_damage(&mut self, damage: Damage) {
        self.first_damage.get_or_insert(damage);
        self.resumed_at = damage.resumed.then_some(damage.offset + damage.length);
        self.add(Warning::Damage(damage));
    }
}

impl<S: Sink> Pipeline<S> {
    /// The warnings since the last call. A trace that is refused has none: it only looks damaged.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        let identity = self.identity();
        if identity == Identity::Foreign {
            return Vec::new();
        }
        let has_other_writer = self.model().anomalies().get(Anomaly::ForeignRecords) > 0;
        let warnings = &mut self.decoder.warnings;
        if identity == Identity::Stub && !warnings.reported_stub {
            warnings.reported_stub = true;
            warnings.add(Warning::Stub { offset: self.events_offset });
        }
        if let Some(damage) = self.framer.open_damage()
            && warnings.reported_open_damage != Some(damage.offset)
        {
            warnings.reported_open_damage = Some(damage.offset);
            warnings.add(Warning::OpenDamage(damage));
        }
        if has_other_writer && let Some(offset) = warnings.resumed_at.take() {
            warnings.add(Warning::OtherWriter { offset });
        }
        std::mem::take(&mut warnings.untaken)
    }
}

impl Warnings {
    /// Those that nobody has taken yet are left out.
    pub fn to_base(&self) -> base::Warnings {
        copy_fields!(
            self,
            base::Warnings {
                count: self.count as u64,
                resumed_at,
                reported_open_damage,
                reported_stub,
                first_damage: self.first_damage.map(Damage::to_base)
            }
        )
    }

    pub fn from_base(saved: base::Warnings) -> base::Result<Warnings> {
        Ok(copy_fields!(
            saved,
            Warnings {
                untaken: Vec::new(),
                count: saved.count.min(MAX_WARNINGS as u64) as usize,
                resumed_at,
                reported_open_damage,
                reported_stub,
                first_damage: saved.first_damage.map(Damage::from_base).transpose()?
            }
        ))
    }
}
