//! One look at all of a job's processes, at a cost that does not grow with the idle ones.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::claims::Claims;
use super::family::Family;
use super::last_word::PendingFault;
use super::session::JobContext;
use super::session::Session;
use super::symbols::SymbolCache;
use super::target::RoundState;
use super::target::WatchedProcess;
use super::{Discovery, OwnFolder};
use crate::input::tail::ProcessState;
use crate::job::testimony::RunOfProcess;
use crate::os::executor::Executor;
use crate::os::process::Process;
use crate::os::timeouts;

const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// While a finished trace lies where the next program would write, that program has to be found
/// before its first flush, however short it is. The hurry fades as nothing happens.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(4);
const LONGEST_HURRIED_INTERVAL: Duration = Duration::from_millis(20);
/// A container that cannot follow our link must be found as quickly. Most start within this time.
const CONTAINER_START: Duration = Duration::from_secs(2);
/// The processes that record nothing share one look in this time, once they are quiet.
const INTERVAL_PER_BYSTANDER: Duration = Duration::from_millis(8);

pub struct JobRound {
    targets: BTreeMap<u32, WatchedProcess>,
    family: Family,
    claims: Claims,
    shared: RoundState,
    /// When the copier started, or a recording last ended.
    last_event: Instant,
}

impl JobRound {
    pub fn new(
        roots: Vec<Process>,
        own_folder: Option<OwnFolder>,
        saves_outputs: bool,
        claims: Claims,
        tell: Box<dyn Fn(Discovery) + Send>,
    ) -> JobRound {
        let symbols = SymbolCache::new();
        JobRound {
            targets: roots.into_iter().map(|root| (root.pid, WatchedProcess::new(root))).collect(),
            family: Family::default(),
            claims,
            shared: RoundState {
                symbols,
                job: JobContext { own_folder, saves_outputs, tell, recorders: 0 },
                ended: Vec::new(),
                faults: Vec::new(),
                namer: Executor::new("fault"),
            },
            last_event: Instant::now(),
        }
    }

    /// `is_urgent` makes every recording process due.
    pub fn look(&mut self, is_urgent: bool) {
        let now = Instant::now();
        let is_due = |target: &WatchedProcess| {
            if target.session.is_some() {
                // A timer may fire a little early.
                is_urgent || now - target.looked > LOOK_INTERVAL - SHORTEST_INTERVAL
            } else {
                now - target.looked + SHORTEST_INTERVAL >= self.bystander_interval(target, now)
            }
        };
        let mut due: Vec<_> =
            self.targets.values().filter(|it| is_due(it)).map(WatchedProcess::pid).collect();
        self.family.note_births();
        while let Some(pid) = due.pop() {
            for child in self.look_at(pid, now) {
                due.push(child.pid);
                self.targets.insert(child.pid, WatchedProcess::new(child));
            }
        }
        self.shared.job.recorders = self.targets.values().filter(|it| it.is_recording()).count();
        self.settle(false);
        self.tell_faults(None);
    }

    /// Tells those that have been named, or else waits for all until the deadline.
    fn tell_faults(&mut self, deadline: Option<Instant>) {
        let is_due = |fault: &mut PendingFault| deadline.is_some() || fault.is_over();
        for fault in self.shared.faults.extract_if(.., is_due) {
            let patience = deadline.map(|it| it.saturating_duration_since(Instant::now()));
            if let Some(exit) = fault.exit(patience.unwrap_or_default()) {
                (self.shared.job.tell)(Discovery::Exit(fault.run, exit));
            }
        }
    }

    pub fn recorders(&self) -> Vec<(RunOfProcess, Process)> {
        self.targets.values().filter_map(WatchedProcess::recorder).collect()
    }

    /// Returns the new children of the process.
    fn look_at(&mut self, pid: u32, now: Instant) -> Vec<Process> {
        let Some(target) = self.targets.get_mut(&pid) else { return Vec::new() };
        target.looked = now;
        if !target.look(&mut self.shared) {
            let parent = target.parent();
            self.targets.remove(&pid);
            // A script goes on with its next command.
            self.targets.entry(parent).and_modify(WatchedProcess::note_change);
            return Vec::new();
        }
        if !target.may_have_new_children(self.family.generation()) {
            return Vec::new();
        }
        let children = self.family.children_of(pid).into_iter();
        let new = children.filter(|child| !self.targets.contains_key(child));
        let new: Vec<_> = new.filter_map(Process::find).collect();
        if !new.is_empty() {
            self.targets.entry(pid).and_modify(WatchedProcess::note_change);
        }
        new
    }

    fn bystander_interval(&self, target: &WatchedProcess, now: Instant) -> Duration {
        let longest = INTERVAL_PER_BYSTANDER * self.targets.len() as u32;
        if longest <= LOOK_INTERVAL {
            return Duration::ZERO;
        }
        ((now - target.changed) / 2).min(longest)
    }

    /// Puts each trace in its place. Only then may a tail file say that its run is over, since a
    /// reader takes the trace to be whole from then on.
    fn settle(&mut self, is_last: bool) {
        let live = self.targets.values_mut().filter_map(|target| target.session.as_mut());
        let ended = self.shared.ended.iter_mut().map(|(session, _)| session);
        let mut sessions: Vec<_> = live.chain(ended).collect();
        if !self.claims.settle(&mut sessions, is_last) {
            return;
        }
        sessions.into_iter().for_each(Session::publish_if_closed);
        for (session, state) in self.shared.ended.drain(..) {
            session.end(state);
            self.last_event = Instant::now();
        }
    }

    /// The time from this look to the next.
    pub fn interval(&self) -> Duration {
        if !self.shared.ended.is_empty() {
            return SHORTEST_INTERVAL;
        }
        let quiet = self.last_event.elapsed();
        let has_link =
            self.shared.job.own_folder.as_ref().is_some_and(|own| own.prefix != own.path);
        let may_start_container = has_link && quiet < CONTAINER_START;
        if self.shared.job.recorders > 0
            || !(may_start_container || self.claims.has_exposed_trace())
        {
            return LOOK_INTERVAL;
        }
        (quiet / 1000).clamp(SHORTEST_INTERVAL, LONGEST_HURRIED_INTERVAL)
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.targets.values().filter_map(|target| target.problem(self.shared.job.recorders > 0))
    }

    /// Whether a buffer has not been complete at any look since then.
    pub fn is_any_behind(&self, since: Instant) -> bool {
        let mut sessions = self.targets.values().filter_map(|target| target.session.as_ref());
        sessions.any(|session| session.is_recording() && session.complete_at < since)
    }

    pub fn has_processes(&self) -> bool {
        !self.targets.is_empty()
    }

    pub fn is_any_recording(&self) -> bool {
        self.shared.job.recorders > 0
    }

    pub fn leave(mut self) {
        for target in self.targets.values_mut() {
            target.end_session(ProcessState::Unwatched, &mut self.shared);
        }
        self.settle(true);
        self.tell_faults(Some(Instant::now() + timeouts::FAULT_NAMES));
    }
}
