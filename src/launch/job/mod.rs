//! One `run` as a member of its job, which may have a thousand others on many nodes.
//!
//! The calls come in this order: [`Member::new`], [`Member::await_turn`], [`Member::join`] once the
//! daemon serves, [`Member::note_exit`] as soon as the process has ended, and [`Member::conclude`]
//! when its trace has been read. All use the output folder, and all but the first may wait for it for long.
//! Whatever fails here costs the job nothing but a part of its page or of its verdict.

mod ending;
mod files;
mod meeting;
mod merge;
mod outlets;
mod verdict;
mod verdict_election;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::time_limit;
use crate::api::board::{Board, Run, Status};
use crate::api::exit::Exit;
use crate::daemon::Config;
use crate::job::testimony::CommandEnd;
use crate::model::vocabulary::Phase;
use crate::os::environment::variable;
use crate::os::executor::within;
use crate::os::{clock, timeouts};
use crate::pipeline::job_identity::Launch;
use crate::server::{MetricsSettings, Reach, Server, ServerSettings, TakenPort};
use ending::RankEnding;
use meeting::Meeting;
use merge::Merge;
use outlets::Outlets;
use verdict::SeenJobs;
use verdict_election::{Patience, VerdictElection};

/// A process that only lost its peer lets that peer be the first to say that it has failed.
const BROKEN_PIPE_DELAY: Duration = Duration::from_millis(150);
const FIRST_RANK_TICK: Duration = Duration::from_millis(100);
const LAST_RANKS_TICK: Duration = Duration::from_millis(10);

/// Prints lines into the job's output.
pub type Say<'a> = &'a dyn Fn(&str);

pub struct Member {
    launch: Launch,
    pid: u32,
    output: PathBuf,
    /// `None` if this is the job's only `run`, or if the output folder cannot be used.
    election: Option<Arc<VerdictElection>>,
    merge: Option<Merge>,
    pub outlets: Arc<Outlets>,
    end: Option<CommandEnd>,
    /// The thread that sees to the verdict of a job whose MPI rank has died.
    hurry: Option<JoinHandle<()>>,
}

/// Whether this `run` gathers the others, and is the one that prints the opening lines.
pub fn is_first_rank(launch: &Launch) -> bool {
    launch.rank.is_none_or(|rank| rank == 0)
}

/// The verdict on these runs alone, for when the output folder cannot be waited for.
pub fn verdict_text(board: &Board, traces: Option<&Path>) -> String {
    let places = traces.map(|folder| folder.to_string_lossy().into_owned());
    SeenJobs::new(board.runs.clone(), places.into_iter().collect()).text(None)
}

impl Member {
    /// `pid` is that of `run` itself. A rank takes `--convert` from its daemon, to merge only once.
    pub fn new(launch: Launch, pid: u32, config: &mut Config) -> Member {
        let output = config.output.dir();
        let (folder, first) = (output.clone(), launch.clone());
        let turn = launch.rank.and_then(|_| {
            within(timeouts::EARLIER_TURNS, move || meeting::next_turn(&folder, &first))
        });
        let launch = turn.unwrap_or(launch);
        config.launch = Some(launch.clone());
        let merge =
            if place_among_several(&launch).is_some() { Merge::take_from(config) } else { None };
        Member {
            launch,
            pid,
            output,
            election: None,
            merge,
            outlets: Arc::default(),
            end: None,
            hurry: None,
        }
    }

    /// Lets rank 0 be the first to take the address that the user chose. Returns what this `run`
    /// does if its address is taken.
    pub fn await_turn(&self, settings: &ServerSettings) -> TakenPort {
        if is_first_rank(&self.launch) {
            return TakenPort::TakeAnother;
        }
        let path = meeting::invitation_path(&self.output, &self.launch.id);
        let began = Instant::now();
        while settings.has_fixed_address()
            && began.elapsed() < timeouts::FIRST_RANK
            && meeting::read_invitation(&path).is_none()
        {
            std::thread::sleep(FIRST_RANK_TICK);
        }
        TakenPort::GiveWay
    }

    pub fn join(&mut self, server: &Server, metrics: &MetricsSettings, output: &Path) {
        self.outlets = Arc::new(Outlets::start(server, metrics, &self.launch));
        self.output = output.to_owned();
        let mut outcome = Ok(());
        if let Some((rank, ranks)) = place_among_several(&self.launch) {
            outcome = self.meet(server, rank, ranks);
        }
        if !is_first_rank(&self.launch) {
            return outcome.unwrap_or_else(|error| tracing::debug!("{error:#}"));
        }
        if let Err(error) = outcome {
            tracing::warn!("the page shows only this rank: {error:#}");
        }
        if let Err(error) = files::write_scrape_target(output, &self.launch.id, server) {
            tracing::debug!("Prometheus is not told of the job: {error}");
        }
    }

    fn meet(&mut self, server: &Server, rank: u32, ranks: u32) -> anyhow::Result<()> {
        let meeting = Meeting::enter(&self.output, &self.launch.id, rank, ranks, self.pid)?;
        let election = VerdictElection::new(
            meeting,
            self.launch.clone(),
            self.output.clone(),
            self.outlets.clone(),
        );
        let meeting = &self.election.insert(Arc::new(election)).meeting;
        if rank == 0 {
            return meeting.invite(&server.gather(reach())?);
        }
        let path = meeting::invitation_path(&self.output, &self.launch.id);
        server.report(rank, ranks, move || meeting::read_invitation(&path));
        Ok(())
    }

    /// `request` is the first signal by which `run` itself was told to end, and its time.
    pub fn note_exit(
        &mut self,
        status: ExitStatus,
        request: Option<(Signal, f64)>,
        server: &Server,
    ) -> CommandEnd {
        let ended_at = Instant::now();
        self.outlets.note_exit();
        let mut exit = Exit {
            requested_by: request.map(|(signal, _)| signal.to_string()),
            time: Some(clock::unix_now()),
            ..Exit::of(status)
        };
        if request.is_some() {
            let limit = server.own_runs().iter().find_map(|run| run.time_limit);
            // Each question loads the cluster's controller, so one rank asks for all.
            exit.is_at_limit = match is_first_rank(&self.launch) {
                true => time_limit::is_reached(limit),
                false => time_limit::has_passed(limit).filter(|&has_passed| has_passed),
            };
        } else if let Some(election) = self.election.as_ref().filter(|_| exit.is_failure()) {
            if status.signal() == Some(libc::SIGPIPE) {
                std::thread::sleep(BROKEN_PIPE_DELAY);
            }
            exit.is_first_failure = election.meeting.claim_first_failure();
        }
        let is_rank = place_among_several(&self.launch).is_some();
        let end = CommandEnd { exit, requested_at: request.map(|(_, time)| time), is_rank };
        self.end = Some(end.clone());
        if let Some(election) = self.election.clone() {
            if end.exit.is_failure() {
                self.note_failure(&election, server, ended_at);
            }
            election.meeting.begin_to_leave(&server.unlinked_ranks());
        }
        end
    }

    /// The ranks of an MPI job end within a moment of each other, and rank 0's page is the job's.
    pub fn await_last_ranks(&self, server: &Server) {
        let began = Instant::now();
        let is_due = |run: &Arc<Run>| run.awaits_command && run.snapshot.ranks > Some(1);
        while self.exit().is_some_and(|exit| !exit.is_failure())
            && began.elapsed() < timeouts::LAST_RANKS
            && server.gathered_runs().iter().any(is_due)
        {
            std::thread::sleep(LAST_RANKS_TICK);
        }
    }

    fn exit(&self) -> Option<&Exit> {
        self.end.as_ref().map(|end| &end.exit)
    }

    fn note_failure(&mut self, election: &VerdictElection, server: &Server, ended_at: Instant) {
        if self.exit().is_some_and(|exit| exit.is_first_failure) {
            election.expect_survey(server.survey());
        }
        // Reading the trace to its end and saving it may take longer than the job has left.
        let mut runs = server.own_runs();
        for run in runs.iter_mut().filter(|run| run.snapshot.phase != Phase::Finished) {
            Arc::make_mut(run).status = Status::Aborted;
        }
        let traces = runs.first().and_then(|run| Path::new(&run.path).parent()).map(PathBuf::from);
        self.hurry_if_launcher_will_kill(self.ending(runs, traces.as_deref()), ended_at);
    }

    fn ending(&self, runs: Vec<Arc<Run>>, traces: Option<&Path>) -> RankEnding {
        let ending = RankEnding::new(runs, &self.launch, self.end.as_ref(), self.pid, traces);
        RankEnding { pushed: self.outlets.pushed(), ..ending }
    }

    fn hurry_if_launcher_will_kill(&mut self, so_far: RankEnding, ended_at: Instant) {
        let has_failed = self.exit().is_some_and(Exit::is_failure);
        let will_be_killed = has_failed && so_far.runs.iter().any(|run| is_dead_mpi_rank(run));
        if let Some(election) = self.election.clone()
            && will_be_killed
            && self.hurry.is_none()
        {
            let hurry = move || election.hurry(&so_far, ended_at, &super::notices::say);
            self.hurry = std::thread::Builder::new().name("verdict".into()).spawn(hurry).ok();
        }
    }

    /// Prints the job's verdict and saves it, unless that falls to another rank. `traces` is the
    /// trace folder, unless it was left empty.
    pub fn conclude(mut self, board: &Board, traces: Option<&Path>, say: Say) {
        let mut ending = self.ending(board.runs.clone(), traces);
        self.outlets.tell_last_runs(&ending.runs);
        if board.runs.is_empty() {
            ending.runs.iter().for_each(|untraced| files::save_untraced(untraced, &self.output));
        }
        // A rank may die before its daemon has seen that it is one.
        self.hurry_if_launcher_will_kill(ending.clone(), Instant::now());
        match self.election.as_deref() {
            Some(election) => self.conclude_together(election, &mut ending, traces, say),
            None => self.conclude_alone(&ending, say),
        }
        if let Some(hurry) = self.hurry.take() {
            let _ = hurry.join();
        }
        self.outlets.finish();
    }

    fn conclude_alone(&self, ending: &RankEnding, say: Say) {
        let runs = files::with_job_graphs(ending.runs.clone());
        let outcome = SeenJobs::new(runs, ending.traces.iter().cloned().collect());
        // A rank that could not meet the others does not know how its job has ended.
        match place_among_several(&self.launch) {
            Some(_) => _ = self.outlets.part(),
            None => self.outlets.tell_verdict(&outcome, std::slice::from_ref(ending)),
        }
        if let Some(exit) = self.exit().filter(|_| outcome.runs.is_empty()) {
            say(&format!(
                "the command {}, and no StarPU worker was seen on this node",
                exit.clause()
            ));
        }
        files::publish(&outcome, &self.output, Some(say));
        files::remove_scrape_target(&self.output, &self.launch.id);
    }

    fn conclude_together(
        &self,
        election: &VerdictElection,
        ending: &mut RankEnding,
        traces: Option<&Path>,
        say: Say,
    ) {
        let is_hurried = self.hurry.is_some();
        if !is_hurried {
            ending.pushed = self.outlets.part();
        }
        if let Some(merge) = &self.merge
            && !is_hurried
        {
            merge.stage(ending, traces);
        }
        if let Err(error) = election.meeting.leave(ending) {
            tracing::warn!("this rank is not part of the job's verdict: {error}");
            let traces = ending.traces.iter().cloned().collect();
            return say(&SeenJobs::new(ending.runs.clone(), traces).text(None));
        }
        let is_first_failure = self.exit().is_some_and(|exit| exit.is_first_failure);
        let patience = if is_hurried { Patience::None } else { Patience::ForLatecomers };
        match election.close_if_last(patience, say) {
            Some((outcome, endings)) => {
                self.merge.iter().for_each(|merge| merge.convert(&outcome, &endings, say));
            }
            // The others may all be killed for this failure, so the files must not wait for them.
            None if is_first_failure && !is_hurried && election.meeting.is_open() => {
                election.save_so_far();
            }
            None => {}
        }
    }
}

/// The rank of this `run` and how many there are at least, if a launcher may have started several.
fn place_among_several(launch: &Launch) -> Option<(u32, u32)> {
    let rank = launch.rank?;
    let fewest = || launches_on_node().max(rank.saturating_add(1));
    launch.may_have_peers().then(|| (rank, launch.ranks.unwrap_or_else(fewest)))
}

fn is_dead_mpi_rank(run: &Run) -> bool {
    run.status == Status::Aborted && run.snapshot.ranks > Some(1)
}

/// How many processes the launcher has started on this node. Slurm tells the most on any node.
pub fn launches_on_node() -> u32 {
    let names = [
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        "MPI_LOCALNRANKS",
        "PALS_LOCAL_SIZE",
        "SLURM_STEP_TASKS_PER_NODE",
    ];
    let counts = names.into_iter().find_map(variable).unwrap_or_default();
    // Slurm's list reads "4(x2),3".
    let count = |item: &str| item.split('(').next()?.parse().ok();
    counts.to_string_lossy().split(',').filter_map(count).fold(1, u32::max)
}

/// No port is opened to the network for a job that has one node.
fn reach() -> Reach {
    let is_one_node = match variable("OMPI_COMM_WORLD_SIZE") {
        Some(size) => variable("OMPI_COMM_WORLD_LOCAL_SIZE") == Some(size),
        None if variable("MPI_LOCALNRANKS").is_some() => {
            variable("MPI_LOCALNRANKS") == variable("PMI_SIZE")
        }
        None => match variable("FLUX_JOB_NNODES").or_else(|| variable("SLURM_STEP_NUM_NODES")) {
            Some(nodes) => nodes == "1",
            None => variable("PALS_APID").is_none(),
        },
    };
    if is_one_node { Reach::ThisNode } else { Reach::Network }
}
