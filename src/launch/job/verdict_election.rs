//! Which of a job's `run`s gives the verdict, and when.
//!
//! As a rule it is the last to end. But one second after an MPI rank has died, Slurm and mpirun kill
//! all others, and their `run`s too. Such a rank therefore calls [`VerdictElection::hurry`] at once, and
//! the first whose timer runs out gives the verdict with the figures that there are.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::ending::{self, RankEnding};
use super::meeting::Meeting;
use super::outlets::Outlets;
use super::verdict::SeenJobs;
use super::{Say, files};
use crate::api::board::Run;
use crate::os::timeouts;
use crate::pipeline::job_identity::Launch;

const POLL_INTERVAL: Duration = Duration::from_millis(40);

pub struct VerdictElection {
    pub meeting: Meeting,
    launch: Launch,
    output: PathBuf,
    outlets: Arc<Outlets>,
    /// The other ranks as the job's page showed them, if this one was the first to fail.
    survey: Mutex<SurveyedRanks>,
}

#[derive(Default)]
struct SurveyedRanks {
    awaited: Option<mpsc::Receiver<Vec<Arc<Run>>>>,
    runs: Vec<Arc<Run>>,
}

impl VerdictElection {
    pub fn new(
        meeting: Meeting,
        launch: Launch,
        output: PathBuf,
        outlets: Arc<Outlets>,
    ) -> VerdictElection {
        VerdictElection { meeting, launch, output, outlets, survey: Mutex::default() }
    }

    pub fn expect_survey(&self, answer: mpsc::Receiver<Vec<Arc<Run>>>) {
        self.survey.lock().awaited = Some(answer);
    }

    /// Returns when some rank has printed the verdict. `so_far` is what this rank knows now.
    pub fn hurry(&self, so_far: &RankEnding, died_at: Instant, say: Say) {
        if let Err(error) = self.meeting.leave_early_word(so_far) {
            return tracing::debug!("this rank cannot hurry the verdict: {error}");
        }
        std::thread::sleep(timeouts::HURRIED_VERDICT.saturating_sub(died_at.elapsed()));
        if self.meeting.claim_verdict() {
            tracing::debug!("giving the verdict now, before the launcher kills the job");
            self.give_verdict(&self.meeting.endings(), Some(say));
        }
        while self.meeting.is_verdict_under_way() && died_at.elapsed() < timeouts::VERDICT_PRINTING
        {
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// For a rank that has left its ending: gives the final verdict and clears up, if no other rank
    /// is still to come. It then returns what it has judged.
    pub fn close_if_last(
        &self,
        patience: Patience,
        say: Say,
    ) -> Option<(SeenJobs, Vec<RankEnding>)> {
        let left_at = Instant::now();
        while !self.meeting.has_everybody_left()? {
            if patience == Patience::None || !self.meeting.is_deserted() {
                tracing::debug!("leaving the verdict to the other ranks");
                return None;
            }
            if left_at.elapsed() > timeouts::UNSTARTED_RANKS {
                tracing::debug!("the ranks that have left no ending are given up");
                break;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        // Where the launcher gives no size, the ranks that are still there show it.
        if self.launch.ranks.is_none() && !self.meeting.is_deserted() {
            return None;
        }
        let endings = self.meeting.claim_closing()?;
        let is_untold = self.meeting.claim_verdict();
        // After a hurried verdict, only its files are brought up to date.
        while !is_untold
            && self.meeting.is_verdict_under_way()
            && left_at.elapsed() < timeouts::VERDICT_PRINTING
        {
            std::thread::sleep(POLL_INTERVAL);
        }
        let outcome = self.give_verdict(&endings, is_untold.then_some(say));
        files::remove_scrape_target(&self.output, &self.launch.id);
        self.meeting.clear_up();
        Some((outcome, endings))
    }

    /// Saves the job's files as things stand, while other ranks go on.
    pub fn save_so_far(&self) {
        files::publish(&self.outcome_of(&self.meeting.endings()), &self.output, None);
    }

    /// Saves the verdict and sends it on, and prints it unless `say` is `None`.
    fn give_verdict(&self, endings: &[RankEnding], say: Option<Say>) -> SeenJobs {
        let outcome = self.outcome_of(endings);
        self.outlets.tell_verdict(&outcome, endings);
        files::publish(&outcome, &self.output, say);
        ending::store_lost_ranks(&outcome, &self.output);
        if say.is_some() {
            files::remove_scrape_target(&self.output, &self.launch.id);
            // The other ranks leave once it is noted, and the launcher may then kill this one.
            self.outlets.wait_for_push();
            self.meeting.note_verdict_given();
        }
        outcome
    }

    fn outcome_of(&self, endings: &[RankEnding]) -> SeenJobs {
        let mut runs = ending::all_runs(endings, self.surveyed(), &self.launch, &self.output);
        ending::settle_time_limit(&mut runs);
        SeenJobs::new(
            files::with_job_graphs(runs),
            endings.iter().filter_map(|it| it.traces.clone()).collect(),
        )
    }

    fn surveyed(&self) -> Vec<Arc<Run>> {
        let mut survey = self.survey.lock();
        if let Some(runs) = survey.awaited.as_ref().and_then(|answer| answer.try_recv().ok()) {
            survey.runs = runs;
        }
        survey.runs.clone()
    }
}

/// Whether a rank may wait for others that have left no sign yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    None,
    ForLatecomers,
}
