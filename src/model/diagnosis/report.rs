//! Judges the evidence for a snapshot. Nothing here changes the diagnoser.

use super::gain::Bounds;
use super::rule::{Evidence, Judges};
use super::sums::Sums;
use super::threads::Application;
use super::whole_run::{self, WholeRun, account_of, without_tuning};
use super::{Diagnoser, Diagnosis, RankPace, Scope};
use crate::model::snapshot::flops_per_second;
use crate::model::vocabulary::{IdleReason, Phase};
use crate::model::{Model, Snapshot, seconds};

/// At how many points of the hold time a diagnosis is checked.
const HOLD_CHECKS: u64 = 6;
const NOTABLE_LOSS: f64 = 0.01;

impl Diagnoser {
    /// Fills in a snapshot's account, diagnoses, graph figures and forecast.
    pub fn report(&self, model: &Model, until: u64, scope: Scope, snapshot: &mut Snapshot) {
        let is_over = scope == Scope::WholeRun;
        let totals = self.totals(model, until);
        self.locks.corrections().for_each(|it| it.apply_to_figures(&mut snapshot.kinds));
        let run = self.sums(model, &totals);
        let mut computation = self.computation.of(model, &run);
        let elapsed = until.saturating_sub(self.range_start);
        snapshot.account = self.computation.account(model, &totals, computation.as_ref(), elapsed);
        if let (Some(sums), Some(account)) = (&mut computation, &snapshot.account) {
            // The rules' shares are the account's, also where a worker was not up all the time.
            let whole = account.computation_seconds * 1e9 * f64::from(sums.workers);
            sums.observed = sums.observed.max(whole);
        }
        let graph = self.graph.figures(model, is_over);
        let has_died = is_over && model.phase() != Phase::Finished && !model.is_past_range();
        let phases = match &self.computation.start {
            Some(start) if is_over => {
                self.phases.that_differ(start, &self.computation.end(model, &run))
            }
            _ => Vec::new(),
        };
        let whole = computation.as_ref().map(|sums| WholeRun {
            sums,
            phases: &phases,
            bounds: graph.as_ref().filter(|_| !has_died).map(|(graph, _)| Bounds {
                computation: sums.length(),
                area: graph.area_bound_seconds * 1e9,
                critical_path: graph.critical_path_seconds * 1e9,
            }),
        });
        let mut diagnoses = self.diagnose(model, &run, scope, whole);
        if has_died {
            without_tuning(&mut diagnoses, computation.as_ref());
        }
        let hangs = diagnoses.iter().take_while(|diagnosis| diagnosis.critical).count();
        // Of what is said of a whole run, only a hang is about its last moment.
        let holding = if is_over { &diagnoses[..hangs] } else { &diagnoses };
        snapshot.past_diagnoses = self.log.until(until, holding, &self.thresholds);
        if is_over && hangs == 0 && !has_died {
            // What was said of the ending, before it was known to be that, has not come true.
            let end = seconds(model.executed.last_end.unwrap_or(u64::MAX));
            let is_loss = |name: &str| IdleReason::ALL.iter().any(|reason| reason.name() == name);
            snapshot.past_diagnoses.retain(|past| past.start_seconds < end || !is_loss(&past.name));
        }
        snapshot.diagnoses = diagnoses;
        if let (Some(account), Some(main)) = (&mut snapshot.account, totals.kinds.first()) {
            account.phases = phases.iter().map(|phase| account_of(phase, main.kind)).collect();
        }
        snapshot.flops_per_second = flops_per_second([&*snapshot], snapshot.account.as_ref());
        snapshot.iterations = self.forecaster.iteration_figures();
        snapshot.pace = model.rank().map(|_| self.pace(model, &run, scope));

        if let Some((mut graph, steps)) = graph {
            // A diagnosis has its own advice, and a run that has died needs none on tuning.
            if snapshot.diagnoses.is_empty() && !has_died {
                graph.add_what_could_gain();
            }
            if is_over {
                let began = self.graph.began().unwrap_or(0);
                graph.progress = self.forecaster.progress_curve(model, began);
            }
            snapshot.graph = Some(graph);
            snapshot.timeline.chain = steps.into();
        }

        let advances = !is_over && hangs == 0 && model.phase() == Phase::Running;
        if advances
            && let Some((left, forecast)) = self.forecaster.forecast(model, &self.graph, &totals)
        {
            snapshot.remaining_seconds = Some(left);
            snapshot.forecast = Some(forecast);
        }
    }

    /// The diagnoses that hold when the run's sums are these, worst first.
    pub(super) fn diagnose(
        &self,
        model: &Model,
        run: &Sums,
        scope: Scope,
        whole: Option<WholeRun>,
    ) -> Vec<Diagnosis> {
        if scope != Scope::WholeRun && !matches!(model.phase(), Phase::Running | Phase::Paused) {
            return Vec::new();
        }
        let mut evidence = Evidence {
            diagnoser: self,
            model,
            until: run.time,
            scope,
            sums: run,
            is_lenient: false,
            bounds: None,
        };
        let mut found = evidence.judge(Judges::Progress);
        if model.is_untraced() || (scope != Scope::WholeRun && model.phase() == Phase::Paused) {
            found.extend(evidence.judge(Judges::Recording));
            return found;
        }
        // The workers that sleep around a hang are its symptom, so their lost time is not judged.
        if found.is_empty() && scope != Scope::WholeRun {
            found = self.held(evidence);
            self.rounds.add_recent(run.time, &mut found);
        } else if found.is_empty()
            && let Some(whole) = whole
        {
            evidence = Evidence { sums: whole.sums, bounds: whole.bounds, ..evidence };
            found = whole_run::judge(evidence, whole.phases);
        }
        found.extend(evidence.judge(Judges::OwnHistory));
        super::rules::rank(&mut found);
        found
    }

    /// The run's sums at the latest record, and at the snapshot's time.
    fn silence(&self, model: &Model, run: &Sums) -> [Sums; 2] {
        [self.sums_now(model), run.clone()]
    }

    /// What the latest window shows, and so did every window of the hold time that can be judged.
    fn held(&self, evidence: Evidence) -> Vec<Diagnosis> {
        let Some(start) = &self.computation.start else { return Vec::new() };
        let silence = self.silence(evidence.model, evidence.sums);
        let window = |ago| {
            let sums = self.history.window(&silence, ago, start)?;
            Some(Evidence { sums: &sums, ..evidence }.judge(Judges::Span))
        };
        let mut found = window(0).unwrap_or_default();
        for check in 1..=HOLD_CHECKS {
            if !found.is_empty()
                && let Some(earlier) = window(self.thresholds.hold.0 / HOLD_CHECKS * check)
            {
                found.retain(|now| earlier.iter().any(|then| then.name == now.name));
            }
        }
        found
    }

    /// Ranks are compared from their barrier on, so a late start and an early end both show.
    fn pace(&self, model: &Model, run: &Sums, scope: Scope) -> RankPace {
        let quiet_after = self.thresholds.stalled_after.0;
        let mut pace = RankPace {
            slow_rank_factor: self.thresholds.slow_rank.0,
            barrier_seconds: model.barriers().first().copied().map(seconds),
            first_submission_seconds: self.graph.began().map(seconds),
            working: model.executed.running > 0
                || self.threads.application(model, run.time, quiet_after) == Application::Working
                || self.threads.works_untraced(model, run.time, quiet_after),
            ..RankPace::default()
        };
        let sums = match scope {
            Scope::WholeRun => Some(run.since(&self.at_barrier)),
            _ => self.history.window(&self.silence(model, run), 0, &self.at_barrier),
        };
        if let Some(sums) = sums.filter(|sums| sums.observed > 0.0) {
            let workers = f64::from(sums.workers);
            let waits = sums.share(sums.message_wait * workers)
                + sums.lost_to(IdleReason::Submission)
                + sums.lost_to(IdleReason::Synchronisation);
            pace.judged_seconds = sums.observed / workers / 1e9;
            pace.busy_share = sums.share(sums.busy);
            pace.wait_share = waits.min(1.0 - pace.busy_share);
            let lost = IdleReason::ALL.into_iter().map(|reason| (reason, sums.lost_to(reason)));
            pace.lost = lost.filter(|&(_, share)| share >= NOTABLE_LOSS).collect();
            pace.tasks_per_worker = sums.tasks / workers;
        }
        pace
    }
}
