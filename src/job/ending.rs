//! How a job ended, from how its processes and its commands did.
//!
//! A cause is told before its effects: the process that died or vanished first, then a hang, then
//! the signal by which the job was told to end. Where the first is not known, nobody is blamed.

use super::run_ending::{
    after_hang, kind_of, lead, place_of_failure, request_clause, silence_sentence, silent_seconds,
};
use super::words::names_of;
use crate::api::board::{Run, Status};
use crate::api::entry::RunEntry;
use crate::api::exit::{Ending, EndingKind, Exit};
use crate::model::diagnosis::Diagnosis;
use crate::text::as_clause;

/// All that is needed of the job as a whole.
pub struct EndOfJob<'a, 'b> {
    pub members: &'b [&'a RunEntry],
    /// "40 tasks in 2.0 s"
    pub work: String,
    /// The job's own diagnosis, and the run that it blames.
    pub hang: Option<(&'b Diagnosis, Option<&'a Run>)>,
    pub has_all_ranks: bool,
}

impl<'a> EndOfJob<'a, '_> {
    /// With the run that is to blame. `None` while the job runs, and where its end is out of sight.
    /// Once a rank has died its job is over, although the others may take a moment to follow.
    pub fn judge(&self) -> Option<(Ending, Option<&'a Run>)> {
        let goes_on =
            self.members.iter().any(|it| it.ending.is_none() && !is_out_of_reach(&it.run))
                || self.runs().any(|run| run.awaits_command && !is_out_of_reach(run));
        let dead = self.dead();
        let has_ranks = self.runs().any(|run| run.rank_in_job().is_some());
        let request = self.request();
        let has_failed_rank = has_ranks && (!dead.is_empty() || self.failed_command().is_some());
        if goes_on && !has_failed_rank && request.is_none() {
            return None;
        }
        let is_at_limit = request.is_some_and(|exit| exit.is_at_limit == Some(true));
        let has_failure_status =
            |entry: &&RunEntry| entry.run.exit.as_ref().is_some_and(Exit::is_failure);
        if !dead.is_empty() && (!is_at_limit || dead.iter().any(has_failure_status)) {
            return Some(self.of_deaths(&dead));
        }
        if let Some((hang, origin)) = self.hang {
            let exits = self.runs().flat_map(|run| run.command_exit.iter().chain(&run.exit));
            let end = request.into_iter().chain(exits).find(|it| kind_of(it, false).is_some());
            let then = end.map(after_hang).unwrap_or_default();
            let how = as_clause(&hang.message) + &then;
            let of_origin = origin.and_then(|run| self.entry_of(run)?.ending.clone());
            return Some((self.ending(EndingKind::Hung, &how, of_origin), origin));
        }
        let is_batch_job = self.runs().any(|run| run.hpc_job.is_some());
        if let Some(exit) = request
            && let Some(kind) = kind_of(exit, is_batch_job)
        {
            let how = format!("the job {}.{}", request_clause(exit, kind)?, self.silence());
            return Some((self.ending(kind, &how, None), None));
        }
        if let Some((run, exit)) = self.failed_command() {
            let culprit = Some(run).filter(|_| exit.is_first_failure);
            let whose = culprit.map(|run| format!(" of {}", run.name_in_job())).unwrap_or_default();
            let how = format!("the command{whose} {}.", exit.clause());
            return Some((self.ending(kind_of(exit, false)?, &how, None), culprit));
        }
        let is_known = self.has_all_ranks && self.members.iter().all(|it| it.ending.is_some());
        let sentence = format!("Finished after {}.", self.work);
        let clean = Ending { kind: EndingKind::Clean, sentence, tasks: vec![], frames: vec![] };
        is_known.then_some((clean, None))
    }

    fn runs(&self) -> impl Iterator<Item = &'a Run> {
        self.members.iter().map(|entry| &*entry.run)
    }

    fn entry_of(&self, run: &Run) -> Option<&'a RunEntry> {
        self.members.iter().copied().find(|entry| entry.run.id == run.id)
    }

    /// The signal by which the job was told to end, from whoever knows its reason best. A job that
    /// has then ended in good order is a clean one.
    fn request(&self) -> Option<&'a Exit> {
        let requests = self.runs().flat_map(|run| {
            let exits = run.exit.iter().chain(&run.command_exit);
            exits.filter(|exit| exit.is_failure() || run.status != Status::Finished)
        });
        requests.filter(|exit| exit.requested_by.is_some()).max_by_key(|exit| exit.is_at_limit)
    }

    fn failed_command(&self) -> Option<(&'a Run, &'a Exit)> {
        let exits = self.runs().filter_map(|run| Some((run, run.command_exit.as_ref()?)));
        let failed = exits.filter(|(_, exit)| exit.is_failure() && exit.requested_by.is_none());
        failed.max_by_key(|(_, exit)| exit.is_first_failure)
    }

    /// The processes that ended badly without having hung or been told to.
    fn dead(&self) -> Vec<&'a RunEntry> {
        let is_unclean =
            |it: &RunEntry| it.ending.as_ref().is_some_and(|it| it.kind != EndingKind::Clean);
        let has_unclean = self.members.iter().any(|entry| is_unclean(entry));
        let is_dead = |entry: &&RunEntry| {
            let run = &entry.run;
            let was_told = run.exit.as_ref().is_some_and(|exit| exit.requested_by.is_some());
            match entry.ending.as_ref().map(|ending| ending.kind) {
                _ if may_have_been_told(run) => false,
                // Its link may only be broken, unless the job has gone down with it.
                None => has_unclean && is_out_of_reach(run),
                // A rank that leaves without its shutdown takes the others down.
                Some(EndingKind::Clean) => has_unclean && run.status == Status::Aborted,
                Some(EndingKind::Hung) => false,
                // Ranks that only waited, and were then ended with the others, say nothing new.
                Some(_) => !was_told && (self.hang.is_none() || !self.hung_before(run)),
            }
        };
        self.members.iter().copied().filter(is_dead).collect()
    }

    /// Whether the job's hang was there when this process ended.
    fn hung_before(&self, run: &Run) -> bool {
        let mut hung = self.runs().filter(|other| other.snapshot.hang().is_some());
        hung.any(|other| other.known_until <= run.known_until + SAME_END_SECONDS)
    }

    fn of_deaths(&self, dead: &[&'a RunEntry]) -> (Ending, Option<&'a Run>) {
        let Some(first) = first_of(dead) else { return (self.of_deaths_together(dead), None) };
        let run = &*first.run;
        let exit = run.exit.clone().unwrap_or_default();
        let kind = match first.ending.as_ref().map(|ending| ending.kind) {
            Some(EndingKind::Clean) => EndingKind::Failed,
            kind => kind.unwrap_or(EndingKind::Lost),
        };
        let order = if run.rank_in_job().is_some() { " first," } else { "" };
        let how = match (&exit.signal, exit.code) {
            (Some(signal), _) => format!("died{order} of {signal}{}", place_of_failure(run)),
            (None, Some(code @ 1..)) => {
                format!("failed{order} with status {code}{}", place_of_failure(run))
            }
            _ if run.is_lost || first.ending.is_none() => {
                format!("vanished from {} without a word", run.host)
            }
            _ => format!("ended{order} without a clean shutdown"),
        };
        let who = super::shape::part_name(run, self.runs());
        let how = format!("{who} {how}.{}", self.silence());
        (self.ending(kind, &how, first.ending.clone()), Some(run))
    }

    fn of_deaths_together(&self, dead: &[&RunEntry]) -> Ending {
        let who = names_of(&Vec::from_iter(dead.iter().map(|entry| &*entry.run)));
        let exits = dead.iter().filter_map(|entry| entry.run.exit.as_ref());
        let worst = exits.filter(|exit| exit.is_failure()).min_by_key(|exit| order_of_causes(exit));
        let is_shared = |exit: &&Exit| {
            let clause = Some(exit.clause());
            dead.iter().all(|entry| entry.run.exit.as_ref().map(Exit::clause) == clause)
        };
        let are_cut_off = dead.iter().all(|entry| entry.run.status == Status::Aborted);
        let otherwise = if are_cut_off { "ended without a clean shutdown" } else { "went down" };
        let how = worst.filter(is_shared).map_or(otherwise.into(), Exit::clause);
        let kind = worst.and_then(|exit| kind_of(exit, false)).unwrap_or(EndingKind::Lost);
        let how = format!("{who} {how}, and which was first is not known.{}", self.silence());
        self.ending(kind, &how, None)
    }

    fn ending(&self, kind: EndingKind, how: &str, of_culprit: Option<Ending>) -> Ending {
        let sentence = format!("{} after {}: {how}", lead(kind), self.work);
        let (tasks, frames) = of_culprit.map(|it| (it.tasks, it.frames)).unwrap_or_default();
        Ending { kind, sentence, tasks, frames }
    }

    /// Of the whole job, so it takes a silence on every rank that was still there.
    fn silence(&self) -> String {
        let silences = self.runs().filter(|run| run.status != Status::Finished).map(silent_seconds);
        let silences: Option<Vec<_>> = silences.collect();
        silence_sentence(silences.and_then(|all| all.into_iter().reduce(f64::min)))
    }
}

/// A launcher takes up to this long to end all the ranks of a job.
pub(super) const SAME_END_SECONDS: f64 = 3.0;

/// Its trace can end, and the copier can see it go, a moment before its `run` tells of a signal.
fn may_have_been_told(run: &Run) -> bool {
    let is_usual_request =
        |exit: &Exit| matches!(exit.signal.as_deref(), Some("SIGTERM" | "SIGINT" | "SIGHUP"));
    run.awaits_command && run.status.has_ended() && run.exit.as_ref().is_none_or(is_usual_request)
}

/// The `run` that follows it no longer reports.
fn is_out_of_reach(run: &Run) -> bool {
    run.status == Status::Stale && run.stalled.is_some()
}

/// The one that the others have followed, if that can be told.
fn first_of<'a>(dead: &[&'a RunEntry]) -> Option<&'a RunEntry> {
    let only = |some: Vec<&'a RunEntry>| Some(*some.first()?).filter(|_| some.len() == 1);
    let those =
        |has: &dyn Fn(&RunEntry) -> bool| dead.iter().copied().filter(|it| has(it)).collect();
    let exit_of = |entry: &RunEntry| entry.run.exit.clone().unwrap_or_default();

    // A rank that goes with its `run` cannot claim to be first, and the next to fail does.
    let vanished = only(those(&|it| it.ending.is_none() || it.run.is_lost));
    let claimed = only(those(&|it| exit_of(it).is_first_failure));
    let has_own_cause = |entry: &&RunEntry| order_of_causes(&exit_of(entry)) <= OWN_CAUSE;
    if let Some(first) = claimed.filter(has_own_cause).or(vanished).or(claimed) {
        return Some(first);
    }

    // Clocks can be compared only on one host. The copier sees deaths within a look as one.
    let times: Option<Vec<f64>> = dead.iter().map(|entry| exit_of(entry).time).collect();
    let is_one_host = dead.iter().all(|entry| entry.run.host == dead[0].run.host);
    let earliest = times.filter(|_| is_one_host).and_then(|all| all.into_iter().reduce(f64::min));
    let early: Vec<_> =
        those(&|it| earliest.is_none_or(|time| exit_of(it).time <= Some(time + ONE_LOOK_SECONDS)));
    let order = |entry: &RunEntry| order_of_causes(&exit_of(entry));
    let with_order = |most| only(early.iter().copied().filter(|it| order(it) <= most).collect());
    (0..=EFFECT).find_map(with_order)
}

const ONE_LOOK_SECONDS: f64 = 0.05;
const OWN_CAUSE: u8 = 1;
const EFFECT: u8 = 3;

/// Of deaths at one moment: no rank gets a bad address or SIGKILL from the loss of its peer, while
/// MPI aborts, exits or is told to end for it.
fn order_of_causes(exit: &Exit) -> u8 {
    match exit.signal.as_deref() {
        Some("SIGSEGV" | "SIGBUS" | "SIGFPE" | "SIGILL") => 0,
        Some("SIGKILL") => OWN_CAUSE,
        Some("SIGTERM" | "SIGPIPE") => EFFECT,
        _ => 2,
    }
}
