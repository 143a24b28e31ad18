//! When each diagnosis held. The rules are asked at regular times of the trace, so the list does
//! not depend on when, or whether, anyone took a snapshot.

use serde::{Deserialize, Serialize};

use super::{Diagnosis, PastDiagnosis, Thresholds};
use crate::base::{self, copy_fields};
use crate::model::Validator;
use crate::model::seconds;

const LOOKS_PER_WINDOW: u64 = 6;
/// Beyond this many, the shortest goes.
const MOST_SPELLS: usize = 32;

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct DiagnosisLog {
    spells: Vec<PastDiagnosis>,
    looked_at: u64,
}

impl DiagnosisLog {
    pub fn is_due(&self, time: u64, thresholds: &Thresholds) -> bool {
        time.saturating_sub(self.looked_at) >= thresholds.window.0 / LOOKS_PER_WINDOW
    }

    /// Notes which diagnoses hold at this time.
    pub fn note(&mut self, time: u64, holding: &[Diagnosis], thresholds: &Thresholds) {
        self.looked_at = time;
        let now = seconds(time);
        for spell in self.spells.iter_mut().filter(|spell| spell.end_seconds.is_none()) {
            if holding.iter().all(|diagnosis| diagnosis.name != spell.name) {
                spell.end_seconds = Some(now);
                spell.critical = false;
            }
        }
        for diagnosis in holding {
            let start = diagnosis.waits_for.as_ref().map_or(now, |root| root.since_seconds);
            // A loss that is back within a window has hardly gone, but each hang is one of its own.
            let gap = if diagnosis.critical { 0.0 } else { seconds(thresholds.window.0) };
            let goes_on = |spell: &&mut PastDiagnosis| {
                spell.name == diagnosis.name
                    && spell.end_seconds.is_none_or(|end| start - end < gap)
            };
            let mut spell = PastDiagnosis {
                name: diagnosis.name.clone(),
                critical: diagnosis.critical,
                start_seconds: start,
                end_seconds: None,
                message: diagnosis.message.clone(),
            };
            match self.spells.iter_mut().rev().find(goes_on) {
                Some(known) => {
                    spell.start_seconds = known.start_seconds;
                    *known = spell;
                }
                None => self.spells.push(spell),
            }
        }
        while self.spells.len() > MOST_SPELLS {
            let length = |index: &usize| {
                let spell = &self.spells[*index];
                spell.end_seconds.map_or(f64::INFINITY, |end| end - spell.start_seconds)
            };
            let shortest = (0..self.spells.len()).min_by(|a, b| length(a).total_cmp(&length(b)));
            self.spells.remove(shortest.unwrap_or(0));
        }
    }

    /// The list at a time at which these diagnoses hold, in the order of their starts.
    pub fn until(
        &self,
        time: u64,
        holding: &[Diagnosis],
        thresholds: &Thresholds,
    ) -> Vec<PastDiagnosis> {
        let mut log = self.clone();
        log.note(time, holding, thresholds);
        log.spells.sort_by(|a, b| a.start_seconds.total_cmp(&b.start_seconds));
        log.spells
    }
}

impl DiagnosisLog {
    pub fn to_base(&self) -> base::DiagnosisLog {
        let spells = self.spells.iter().map(|spell| {
            copy_fields!(
                spell,
                base::Spell {
                    name: spell.name.to_string(),
                    critical,
                    start_seconds,
                    end_seconds,
                    message: spell.message.clone()
                }
            )
        });
        base::DiagnosisLog { spells: spells.collect(), looked_at: self.looked_at }
    }

    pub fn from_base(saved: base::DiagnosisLog, valid: &Validator) -> base::Result<DiagnosisLog> {
        let spells = saved.spells.convert(MOST_SPELLS, |spell| {
            valid.sums(spell.end_seconds.into_iter().chain([spell.start_seconds]))?;
            Ok(copy_fields!(
                spell,
                PastDiagnosis {
                    name: super::rules::known_name(&spell.name)?.into(),
                    critical,
                    start_seconds,
                    end_seconds,
                    message: valid.sentence(&spell.message)?
                }
            ))
        })?;
        Ok(DiagnosisLog { spells, looked_at: saved.looked_at })
    }
}
