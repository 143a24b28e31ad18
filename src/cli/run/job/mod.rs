//! One `run` as a member of its job, which may have a thousand others on many nodes.
//!
//! The calls come in this order: [`Member::new`], [`Member::join`] once the daemon serves,
//! [`Member::note_exit`] as soon as the process has ended, and [`Member::conclude`] when its trace
//! has been read. All but the first use the output folder, and may wait for it. Whatever fails here
//! costs the job nothing but a part of its page or of its verdict.

mod ending;
mod files;
mod meeting;
mod merge;
mod verdict;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::api::board::{Board, Run, Status};
use crate::api::exit::Exit;
use crate::daemon::Config;
use crate::os::environment::variable;
use crate::pipeline::job_identity::Launch;
use crate::server::{Reach, Server};
use ending::Ending;
use meeting::Meeting;
use merge::Merge;
use verdict::Outcome;

/// One second after an MPI rank has died, Slurm and mpirun kill all others, and their `run`s too.
/// So the verdict of such a job waits only this long for the other ranks' last figures.
const DOOMED_PATIENCE: Duration = Duration::from_millis(350);
/// How long the ranks that have not even started are waited for, when no other is left.
const LATECOMER_PATIENCE: Duration = Duration::from_secs(3);
/// A launcher kills the other ranks when one exits, so all stay this long for the one that prints.
const PRINTING_PATIENCE: Duration = Duration::from_secs(2);
/// A process that only lost its peer lets that peer be the first to say that it has failed.
const BROKEN_PIPE_DELAY: Duration = Duration::from_millis(150);
const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Prints lines into the job's output.
pub type Say<'a> = &'a dyn Fn(&str);

pub struct Member {
    launch: Launch,
    pid: u32,
    output: PathBuf,
    /// `None` if this is the job's only `run`, or if the output folder cannot be used.
    meeting: Option<Meeting>,
    merge: Option<Merge>,
    exit: Option<Exit>,
    ended_at: Instant,
    /// The other ranks as the job's page showed them when this one failed.
    survey: Option<mpsc::Receiver<Vec<Arc<Run>>>>,
}

/// Whether this `run` gathers the others, and is the one that prints the opening lines.
pub fn is_spokesman(launch: &Launch) -> bool {
    launch.rank.is_none_or(|rank| rank == 0)
}

/// The verdict on these runs alone, for when the output folder cannot be waited for.
pub fn verdict_text(board: &Board, traces: Option<&Path>) -> String {
    let places = traces.map(|folder| folder.to_string_lossy().into_owned());
    Outcome::new(board.runs.clone(), places.into_iter().collect()).text(None)
}

impl Member {
    /// `pid` is that of `run` itself. A rank takes `--convert` from its daemon, to merge only once.
    pub fn new(launch: Launch, pid: u32, config: &mut Config) -> Member {
        config.launch = Some(launch.clone());
        let merge = if fellowship(&launch).is_some() { Merge::take_from(config) } else { None };
        let output = config.output.dir();
        let ended_at = Instant::now();
        Member { launch, pid, output, meeting: None, merge, exit: None, ended_at, survey: None }
    }

    pub fn join(&mut self, server: &Server, output: &Path) {
        self.output = output.to_owned();
        let mut outcome = Ok(());
        if let Some((rank, ranks)) = fellowship(&self.launch) {
            outcome = self.meet(server, rank, ranks);
        }
        if !is_spokesman(&self.launch) {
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
        let meeting = self.meeting.insert(meeting);
        if rank == 0 {
            return meeting.invite(&server.gather(reach())?);
        }
        let path = meeting.invitation_path();
        server.report(ranks, move || meeting::read_invitation(&path));
        Ok(())
    }

    /// `requested_by` is the first signal by which `run` itself was told to end, if it was.
    pub fn note_exit(&mut self, status: ExitStatus, requested_by: Option<Signal>, server: &Server) {
        self.ended_at = Instant::now();
        let mut exit = Exit {
            code: status.code(),
            signal: status.signal().map(signal_name),
            requested_by: requested_by.map(|signal| signal.to_string()),
            is_first_failure: false,
        };
        if let Some(meeting) = &self.meeting
            && exit.is_failure()
            && requested_by.is_none()
        {
            if status.signal() == Some(libc::SIGPIPE) {
                std::thread::sleep(BROKEN_PIPE_DELAY);
            }
            exit.is_first_failure = meeting.claim_first_failure();
        }
        if exit.is_first_failure {
            self.survey = Some(server.survey());
        }
        self.exit = Some(exit);
    }

    /// Prints the job's verdict and saves it, unless that falls to another rank. `traces` is the
    /// trace folder, unless it was left empty.
    pub fn conclude(mut self, board: &Board, traces: Option<&Path>, say: Say) {
        let mut ending = Ending::new(board, &self.launch, self.exit.take(), self.pid, traces);
        let is_doomed = ending.runs.iter().any(|run| is_dead_mpi_rank(run));
        if let Some(merge) = &self.merge
            && !is_doomed
        {
            merge.stage(&mut ending, traces);
        }
        let left = self.meeting.take().map(|meeting| meeting.leave(&ending).map(|()| meeting));
        match left {
            Some(Ok(meeting)) => self.conclude_together(&meeting, is_doomed, say),
            Some(Err(error)) => {
                tracing::warn!("this rank is not part of the job's verdict: {error}");
                self.conclude_alone(&ending, say);
            }
            None => self.conclude_alone(&ending, say),
        }
        files::record_exit(&ending.runs);
    }

    fn conclude_alone(&self, ending: &Ending, say: Say) {
        let outcome = Outcome::new(ending.runs.clone(), ending.traces.iter().cloned().collect());
        files::publish(&outcome, &self.output, Some(say));
        files::remove_scrape_target(&self.output, &self.launch.id);
    }

    /// The verdict falls to the last rank to end, or to whichever can still give it.
    fn conclude_together(&self, meeting: &Meeting, is_doomed: bool, say: Say) {
        let is_first_failure = self.survey.is_some();
        let left_at = Instant::now();
        loop {
            let Some(is_complete) = meeting.has_everybody_left() else {
                return tracing::debug!("another rank has given the verdict");
            };
            let is_deserted = !is_complete && meeting.is_deserted();
            if is_complete || (is_deserted && left_at.elapsed() > LATECOMER_PATIENCE) {
                if self.close(meeting, say) {
                    return;
                }
                break;
            }
            if is_doomed && self.ended_at.elapsed() > DOOMED_PATIENCE {
                if meeting.claim_verdict() {
                    tracing::debug!("giving the verdict now, before the launcher kills the job");
                    self.publish(meeting, &meeting.endings(), Some(say));
                    files::remove_scrape_target(&self.output, &self.launch.id);
                }
                break;
            }
            if !is_doomed && !is_deserted {
                tracing::debug!("leaving the verdict to the ranks that still run");
                // They may all be killed for this failure, so the files must not wait for them.
                if is_first_failure {
                    self.publish(meeting, &meeting.endings(), None);
                }
                return;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        let began = Instant::now();
        while is_doomed && meeting.is_verdict_under_way() && began.elapsed() < PRINTING_PATIENCE {
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Gives the final verdict and clears up. False if another rank does.
    fn close(&self, meeting: &Meeting, say: Say) -> bool {
        let Some(endings) = meeting.claim_closing() else { return false };
        // If the verdict has been printed in a hurry, its files are still brought up to date.
        let outcome = self.publish(meeting, &endings, meeting.claim_verdict().then_some(say));
        files::remove_scrape_target(&self.output, &self.launch.id);
        meeting.clear_up();
        if let Some(merge) = &self.merge {
            merge.convert(&outcome, &endings, say);
        }
        true
    }

    fn publish(&self, meeting: &Meeting, endings: &[Ending], say: Option<Say>) -> Outcome {
        let surveyed = self.survey.as_ref().and_then(|survey| survey.try_recv().ok());
        let runs =
            ending::all_runs(endings, surveyed.unwrap_or_default(), &self.launch, &self.output);
        let outcome =
            Outcome::new(runs, endings.iter().filter_map(|it| it.traces.clone()).collect());
        files::publish(&outcome, &self.output, say);
        if say.is_some() {
            meeting.note_verdict_given();
        }
        outcome
    }
}

/// The rank of this `run`, and how many there are, if a launcher has started several.
fn fellowship(launch: &Launch) -> Option<(u32, u32)> {
    launch.rank.zip(launch.ranks).filter(|&(_, ranks)| ranks > 1)
}

fn is_dead_mpi_rank(run: &Run) -> bool {
    run.status == Status::Aborted && run.snapshot.ranks > Some(1)
}

/// No port is opened to the network for a job that has one node.
fn reach() -> Reach {
    let is_one_node = match variable("OMPI_COMM_WORLD_SIZE") {
        Some(size) => variable("OMPI_COMM_WORLD_LOCAL_SIZE") == Some(size),
        None if variable("I_MPI_HYDRA_UUID").is_some() => {
            variable("MPI_LOCALNRANKS") == variable("PMI_SIZE")
        }
        None => variable("SLURM_STEP_NUM_NODES").is_none_or(|nodes| nodes == "1"),
    };
    if is_one_node { Reach::ThisNode } else { Reach::Network }
}

fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or(format!("signal {number}"), |signal| signal.to_string())
}
