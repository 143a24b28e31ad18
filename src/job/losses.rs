//! A job's diagnoses, from those of its ranks. A loss gets the job's figure, and not its worst rank's.

use std::collections::BTreeMap;

use crate::api::board::Run;
use crate::model::account::Account;
use crate::model::diagnosis::{Diagnosis, FASTER_BY_CHANCE};
use crate::model::graph::{GraphFigures, MessageFigures, quoted};
use crate::model::vocabulary::IdleReason;
use crate::text::{as_clause, duration, percent};

/// A rank's loss that is a smaller share of the whole job's time is left to that rank.
const LEAST_OF_JOB: f64 = 0.1;
/// One rank is named if it has this much of the job's loss.
const MOST_OF_A_LOSS: f64 = 0.6;

const FASTER_MESSAGES: &str = "Send less data, or speed up the messages: give MPI's thread a core of \
                               its own, and check the network.";

/// What is known of the job as a whole.
pub(super) struct WholeJob<'a> {
    pub runs: &'a [&'a Run],
    /// Only once all its runs are over. Until then a diagnosis is about the latest window.
    pub account: Option<&'a Account>,
    pub graph: Option<&'a GraphFigures>,
}

/// Worst first, and each name once.
pub(super) fn of_job(job: &WholeJob) -> Vec<Diagnosis> {
    let mut by_name = BTreeMap::<&str, Vec<(&Run, &Diagnosis)>>::new();
    for run in job.runs {
        for diagnosis in &run.snapshot.diagnoses {
            by_name.entry(&diagnosis.name).or_default().push((run, diagnosis));
        }
    }
    let mut found: Vec<_> = by_name.values().filter_map(|cases| job.combine(cases)).collect();
    found.sort_by(|a, b| b.critical.cmp(&a.critical).then(cost(b).total_cmp(&cost(a))));
    found
}

fn cost(diagnosis: &Diagnosis) -> f64 {
    diagnosis.share.unwrap_or(0.0)
}

impl WholeJob<'_> {
    /// `cases` are the ranks that have a diagnosis of one name.
    fn combine(&self, cases: &[(&Run, &Diagnosis)]) -> Option<Diagnosis> {
        let &(run, worst) = cases.iter().rev().max_by(|a, b| cost(a.1).total_cmp(&cost(b.1)))?;
        let gain_seconds = worst.gain_seconds.zip(self.most_gain()).map(|(own, job)| own.max(job));
        let reason = IdleReason::from_name(&worst.name);
        let Some((reason, share)) = reason.and_then(|it| Some((it, self.lost_to(it)?))) else {
            let others = match cases.len() - 1 {
                0 => String::new(),
                more => format!(" (the worst of {})", more + 1),
            };
            let total: f64 = cases.iter().map(|(_, diagnosis)| cost(diagnosis)).sum();
            return Some(Diagnosis {
                message: format!("On {}{others}, {}", run.name_in_job(), as_clause(&worst.message)),
                share: worst.share.map(|_| total / self.runs.len() as f64),
                gain_seconds,
                ..worst.clone()
            });
        };

        let has_gpus = match self.account {
            Some(account) => account.kinds.first().is_some_and(|it| it.kind.is_gpu()),
            None => run.snapshot.kinds.first().is_some_and(|it| it.kind.is_gpu()),
        };
        let mut diagnosis = Diagnosis { share: Some(share), gain_seconds, ..worst.clone() };
        diagnosis.message = format!(
            "The job's {} lost {} of their time to {}",
            if has_gpus { "GPUs" } else { "workers" },
            percent(share),
            reason.description(),
        );
        let messages = self.graph.and_then(|graph| graph.messages.as_ref());
        if let Some(messages) = messages.filter(|_| reason == IdleReason::MpiWait) {
            diagnosis.message += &describe_messages(messages);
            if messages.network_seconds > messages.late_sender_seconds || self.waits_for_mpi() {
                diagnosis.advice = FASTER_MESSAGES.into();
            }
        } else if self.part_of(run, reason) >= MOST_OF_A_LOSS {
            diagnosis.message += &format!(", most of it on {}", run.name_in_job());
        }
        diagnosis.message.push('.');
        (share >= LEAST_OF_JOB).then_some(diagnosis)
    }

    /// Whether the chain spent most of its time on data that were ready, before or after the send.
    fn waits_for_mpi(&self) -> bool {
        self.graph.is_some_and(|GraphFigures { chain, span_seconds, .. }| {
            2.0 * (chain.sending_seconds + chain.message_seconds) > *span_seconds
        })
    }

    /// A rank's loss, in seconds of one worker if the job is over, and else as a share.
    fn loss_of(&self, run: &Run, reason: IdleReason) -> Option<f64> {
        if self.account.is_some() {
            let own = run.snapshot.account.as_ref()?;
            return Some(own.kinds.first()?.lost_to(reason) * own.computation_seconds);
        }
        let pace = run.snapshot.pace.as_ref().filter(|pace| pace.judged_seconds > 0.0)?;
        Some(pace.lost.get(&reason).copied().unwrap_or(0.0))
    }

    fn losses(&self, reason: IdleReason) -> impl Iterator<Item = f64> {
        self.runs.iter().filter_map(move |run| self.loss_of(run, reason))
    }

    fn lost_to(&self, reason: IdleReason) -> Option<f64> {
        if let Some(account) = self.account {
            return Some(account.kinds.first()?.lost_to(reason));
        }
        let total: f64 = self.losses(reason).sum();
        (total > 0.0).then(|| total / self.losses(reason).count() as f64)
    }

    /// How much of the job's loss is this rank's.
    fn part_of(&self, run: &Run, reason: IdleReason) -> f64 {
        self.loss_of(run, reason).unwrap_or(0.0) / self.losses(reason).sum::<f64>()
    }

    /// A loss on one rank can hold up all, so only the job's area bound limits what its cure gains.
    fn most_gain(&self) -> Option<f64> {
        let account = self.account?;
        let bounds = self
            .runs
            .iter()
            .map(|run| run.snapshot.graph.as_ref().map_or(0.0, |graph| graph.area_bound_seconds));
        let mean_bound = bounds.sum::<f64>() / self.runs.len() as f64;
        let (span, bound) = match self.graph {
            Some(graph) => (graph.span_seconds, graph.area_bound_seconds),
            None => (account.computation_seconds, mean_bound),
        };
        Some((span - bound * FASTER_BY_CHANCE).max(0.0))
    }
}

/// What follows the share of the waits for messages.
fn describe_messages(messages: &MessageFigures) -> String {
    let MessageFigures { late_sender_seconds: late, network_seconds: network, costliest } =
        messages;
    let origin = match &costliest.task {
        Some(task) => format!("rank {}'s {} tasks", costliest.sender, quoted(task)),
        None => format!("rank {}", costliest.sender),
    };
    let when = match late >= network {
        true => {
            format!("{} of that passed before they were sent", percent(late / (late + network)))
        }
        false => {
            format!("{} of that passed after they were sent", percent(network / (late + network)))
        }
    };
    format!(
        ": {when}. The data from {origin} cost most; rank {} waited {} for {}",
        costliest.receiver,
        duration(costliest.seconds),
        costliest.data,
    )
}
