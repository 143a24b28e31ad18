//! Losses that return in every iteration. One window sees such a loss and the next does not, so
//! they are judged by rounds: whole iterations, or else the spans from one lull's end to the next.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::rule::{Evidence, Judges};
use super::rules::{DIAGNOSIS_NAMES, known_name};
use super::sums::Sums;
use super::{Diagnosis, Thresholds};
use crate::base::{self, copy_fields};
use crate::model::Validator;

/// A running job's loss recurs if most of this many latest rounds had it.
const RECENT_ROUNDS: usize = 5;
/// Workers that are busy for less than this share, for a tenth of a window, are in a lull.
const LULL: f64 = 0.5;
/// The rounds are over once the open one has lasted this many times the longest recent one.
const OVERDUE: u64 = 5;

#[derive(Deserialize, Serialize)]
struct Round {
    length: u64,
    found: Vec<Diagnosis>,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Rounds {
    /// The run's sums when the open round began, and at the latest look for a lull.
    start: Option<Sums>,
    looked: Sums,
    in_lull: bool,
    has_had_lull: bool,
    iterations: u64,
    recent: VecDeque<Round>,
    count: u64,
    /// In how many rounds each diagnosis was found.
    counts: BTreeMap<String, u64>,
}

/// A round that has ended, and has yet to be judged.
pub(super) struct EndedRound {
    pub sums: Sums,
    pub had_lull: bool,
    length: u64,
}

impl Rounds {
    /// If this ends a round, judge it and call `record`.
    pub fn tick(
        &mut self,
        run: &Sums,
        iterations: u64,
        thresholds: &Thresholds,
    ) -> Option<EndedRound> {
        let Some(start) = &self.start else {
            self.start = Some(run.clone());
            self.looked = run.clone();
            return None;
        };
        let mut is_boundary = iterations != self.iterations;
        self.iterations = iterations;
        if run.time.saturating_sub(self.looked.time) >= thresholds.window.0 / 10 {
            let lately = run.since(&self.looked);
            let in_lull = lately.observed > 0.0 && lately.share(lately.busy) < LULL;
            is_boundary |= self.in_lull && !in_lull && iterations < 2;
            self.in_lull = in_lull;
            self.has_had_lull |= in_lull;
            self.looked = run.clone();
        }
        // Short iterations are taken together, so that most of the recent rounds span the hold time.
        let length = run.time.saturating_sub(start.time);
        if !is_boundary || length < thresholds.hold.0.max(thresholds.window.0) / 3 {
            return None;
        }
        let had_lull = std::mem::take(&mut self.has_had_lull);
        let round = EndedRound { sums: run.since(start), had_lull, length };
        self.start = Some(run.clone());
        Some(round)
    }

    pub fn record(&mut self, round: &EndedRound, found: Vec<Diagnosis>) {
        self.count += 1;
        for diagnosis in &found {
            *self.counts.entry(diagnosis.name.to_string()).or_default() += 1;
        }
        if self.recent.len() >= RECENT_ROUNDS {
            self.recent.pop_front();
        }
        self.recent.push_back(Round { length: round.length, found });
    }

    /// Adds what most of the recent rounds showed, in the words of the latest that did.
    pub fn add_recent(&self, until: u64, found: &mut Vec<Diagnosis>) {
        let longest = self.recent.iter().map(|round| round.length).max().unwrap_or(0);
        let open_for = self.start.as_ref().map_or(0, |start| until.saturating_sub(start.time));
        if open_for > longest.saturating_mul(OVERDUE) {
            return;
        }
        let all = self.recent.iter().rev().flat_map(|round| &round.found);
        for diagnosis in all.clone() {
            let rounds = all.clone().filter(|other| other.name == diagnosis.name).count();
            if rounds >= 2 && 2 * rounds > self.recent.len() {
                self.add(diagnosis.clone(), found);
            }
        }
    }

    /// Adds what two thirds of all rounds showed, with the whole run's figures.
    pub fn add_overall(&self, whole_run: Evidence, found: &mut Vec<Diagnosis>) {
        for diagnosis in (Evidence { is_lenient: true, ..whole_run }).judge(Judges::Span) {
            let rounds = self.counts.get(&*diagnosis.name).copied().unwrap_or(0);
            if rounds >= 2 && 3 * rounds >= 2 * self.count {
                self.add(diagnosis, found);
            }
        }
    }

    fn add(&self, mut diagnosis: Diagnosis, found: &mut Vec<Diagnosis>) {
        if found.iter().all(|known| known.name != diagnosis.name) {
            let when =
                if self.iterations >= 2 { "iteration after iteration" } else { "again and again" };
            diagnosis.message = format!("{}, {when}.", diagnosis.message.trim_end_matches('.'));
            found.push(diagnosis);
        }
    }
}

impl Rounds {
    pub fn to_base(&self) -> base::Rounds {
        let finding = |found: &Diagnosis| base::Finding {
            name: found.name.to_string(),
            share: found.share,
            message: found.message.clone(),
            advice: found.advice.to_string(),
        };
        let recent = self.recent.iter().map(|round| base::Round {
            length: round.length,
            found: round.found.iter().map(finding).collect(),
        });
        copy_fields!(
            self,
            base::Rounds {
                start: self.start.as_ref().map(Sums::to_base),
                looked: self.looked.to_base(),
                in_lull,
                has_had_lull,
                iterations,
                count,
                recent: recent.collect(),
                counts: self.counts.clone().into_iter().collect()
            }
        )
    }

    pub fn from_base(saved: base::Rounds, valid: &Validator) -> base::Result<Rounds> {
        valid.counts(saved.counts.0.iter().map(|pair| pair.1).chain([saved.count]))?;
        let finding = |found: base::Finding| {
            valid.sums(found.share)?;
            Ok(Diagnosis {
                name: known_name(&found.name)?.into(),
                share: found.share,
                message: valid.sentence(&found.message)?,
                advice: valid.sentence(&found.advice)?.into(),
                ..Diagnosis::default()
            })
        };
        let recent = saved.recent.convert(RECENT_ROUNDS, |round| {
            Ok(Round {
                length: round.length,
                found: round.found.convert(DIAGNOSIS_NAMES.len(), finding)?,
            })
        })?;
        let counts = saved.counts.0.convert(DIAGNOSIS_NAMES.len(), |(name, count)| {
            Ok((known_name(&name)?.into(), count))
        })?;
        let start = saved.start.map(|sums| Sums::from_base(sums, valid)).transpose()?;
        Ok(copy_fields!(
            saved,
            Rounds {
                start: start,
                looked: Sums::from_base(saved.looked, valid)?,
                in_lull,
                has_had_lull,
                iterations,
                count,
                recent: recent,
                counts: counts
            }
        ))
    }
}
