//! The one shape of a rule.

use super::gain::{Bounds, Cure};
use super::sums::Sums;
use super::{Diagnoser, Scope, Thresholds, WaitsFor};
use crate::model::Model;

pub(super) struct Rule {
    pub name: &'static str,
    pub judges: Judges,
    pub check: fn(&Evidence) -> Option<Finding>,
    /// It explains time that other rules find lost, so it comes before them.
    pub is_root_cause: bool,
    /// The diagnoses that say only a part of what this one says.
    pub replaces: &'static [&'static str],
}

/// What a rule looks at, which decides when it is asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Judges {
    /// Whether the job still advances. What such a rule finds is critical.
    Progress,
    /// The sums of a span: a window, or the whole run.
    Span,
    /// Times of tasks or of threads, of which it keeps its own history.
    OwnHistory,
    /// What is recorded at all.
    Recording,
}

impl Rule {
    pub const fn new(
        name: &'static str,
        judges: Judges,
        check: fn(&Evidence) -> Option<Finding>,
    ) -> Rule {
        Rule { name, judges, check, is_root_cause: false, replaces: &[] }
    }

    pub const fn root_cause(self, replaces: &'static [&'static str]) -> Rule {
        Rule { is_root_cause: true, replaces, ..self }
    }
}

/// What a rule says when it holds.
pub(super) struct Finding {
    pub message: String,
    pub advice: &'static str,
    pub share: Option<f64>,
    /// The most worker time that it can have cost, as a share, and what its cure does.
    pub most_lost: Option<f64>,
    pub cure: Cure,
    pub waits_for: Option<WaitsFor>,
}

impl Finding {
    pub fn new(message: String, advice: &'static str) -> Finding {
        let cure = Cure::default();
        Finding { message, advice, share: None, most_lost: None, cure, waits_for: None }
    }

    /// Adds the share of worker time that is lost.
    pub fn costing(self, share: f64) -> Finding {
        Finding { share: Some(share), ..self.costing_up_to(share) }
    }

    /// For a loss of which only the most is known.
    pub fn costing_up_to(self, share: f64) -> Finding {
        Finding { most_lost: Some(share), ..self }
    }

    pub fn cured_by(self, cure: Cure) -> Finding {
        Finding { cure, ..self }
    }

    pub fn waiting_for(self, root: WaitsFor) -> Finding {
        Finding { waits_for: Some(root), ..self }
    }
}

/// All that a rule may look at.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub diagnoser: &'a Diagnoser,
    pub model: &'a Model,
    pub until: u64,
    pub scope: Scope,
    pub sums: &'a Sums,
    /// A loss is worth naming at a smaller share: it comes and goes, or the workers are mostly idle.
    pub is_lenient: bool,
    /// Known once the run has ended cleanly.
    pub bounds: Option<Bounds>,
}

impl Evidence<'_> {
    pub fn thresholds(&self) -> &Thresholds {
        &self.diagnoser.thresholds
    }
}
