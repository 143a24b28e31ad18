//! A followed run's life, as one state machine. It makes no call and reads no clock: the run tells
//! it what has happened, and asks what it needs next. docs/developers/architecture.md has its diagram.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    /// Nothing is decoded until the output has said from where. A run that had ended still shows so.
    Opening {
        has_ended: bool,
    },
    Decoding,
    /// The daemon stops, and the last result is handed over. The next daemon goes on with the run.
    Parked,
    /// The pipeline has been told that nothing more will come.
    Ended,
    /// The last result is handed over, and the output is being completed.
    Completing,
    Retired,
}

#[derive(Clone, Copy, Debug)]
pub enum LifeEvent {
    /// The run is new, has grown after its end, was rewritten, or was overtaken by its hole.
    MustBeginAgain,
    OutputBegun,
    LastRecordFed,
    LastResultHandedOver,
    OutputSeen(OutputProgress),
}

/// How far the output of a run that has ended has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputProgress {
    Busy,
    /// Its disk does not answer, and the job's end waits no longer.
    GivenUp,
    /// It lacks lines, which a retry may yet write.
    HeldUp,
    /// It lacks lines for good.
    Lost,
    /// A retry has brought it a folder, which has yet to be completed.
    Open,
    Complete,
}

/// What the daemon is doing as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Following,
    /// No traced process is left: each run is read to its end, and ended.
    Finishing,
    /// The daemon stops: each run is read as far as it has come, and saved for the next daemon.
    Stopping,
    /// The time for reading is up, and the runs are only saved.
    Saving,
}

/// What a run needs after a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// More bytes wait to be decoded.
    Decoding,
    /// All that has arrived is decoded.
    Records,
    /// It has ended or the daemon stops, and its output is being written.
    Writing,
    /// It has ended, and only waits: for room on the disk, or to be seen. A new run may have its place.
    Time,
    /// The daemon stops, and may do so as far as this run is concerned.
    NextDaemon,
    Nothing,
}

impl Life {
    pub fn after(self, event: LifeEvent) -> Life {
        use Life::*;
        use LifeEvent::*;
        match (self, event) {
            (_, MustBeginAgain) => Opening { has_ended: self.has_ended() },
            (_, OutputBegun) => Decoding,
            (Decoding | Parked, LastRecordFed) => Ended,
            (Decoding, LastResultHandedOver) => Parked,
            (Ended, LastResultHandedOver) => Completing,
            (Ended | Completing, OutputSeen(progress)) => match progress {
                OutputProgress::Complete | OutputProgress::GivenUp => Retired,
                OutputProgress::Lost if self == Completing => Retired,
                OutputProgress::Open => Ended,
                _ => self,
            },
            _ => self,
        }
    }

    pub fn is_opening(self) -> bool {
        matches!(self, Life::Opening { .. })
    }

    pub fn takes_records(self) -> bool {
        matches!(self, Life::Decoding | Life::Parked)
    }

    pub fn has_ended(self) -> bool {
        !self.takes_records() && self != Life::Opening { has_ended: false }
    }

    /// For a run that has no bytes waiting. `is_saved` if all that the next daemon needs is on the
    /// disk, and `is_held_up` if the disk takes nothing.
    pub fn need(self, mode: Mode, is_saved: bool, is_held_up: bool) -> Need {
        match self {
            Life::Retired => Need::Nothing,
            _ if mode.is_stopping() && is_saved => Need::NextDaemon,
            _ if mode.is_stopping() => Need::Writing,
            _ if !self.has_ended() => Need::Records,
            _ if is_held_up => Need::Time,
            _ => Need::Writing,
        }
    }
}

impl Mode {
    pub fn is_stopping(self) -> bool {
        matches!(self, Mode::Stopping | Mode::Saving)
    }
}

#[cfg(test)]
mod tests {
    use super::LifeEvent::*;
    use super::OutputProgress::*;
    use super::*;

    fn life_after(events: &[LifeEvent]) -> Life {
        events.iter().fold(Life::Decoding, |life, &event| life.after(event))
    }

    #[test]
    fn a_run_retires_only_once_its_last_result_is_handed_over_or_its_disk_is_given_up() {
        let ended = life_after(&[LastRecordFed]);
        let completing = ended.after(LastResultHandedOver);
        assert_eq!(ended.after(OutputSeen(Lost)), Life::Ended);
        assert_eq!(ended.after(OutputSeen(GivenUp)), Life::Retired);
        let next = [Busy, HeldUp, Open, Lost, Complete].map(|it| completing.after(OutputSeen(it)));
        assert_eq!(next, [completing, completing, ended, Life::Retired, Life::Retired]);
        assert_eq!(life_after(&[OutputSeen(Complete)]), Life::Decoding);
    }

    #[test]
    fn a_run_that_ends_while_the_daemon_stops_is_still_completed() {
        assert_eq!(
            life_after(&[LastResultHandedOver]).need(Mode::Saving, true, false),
            Need::NextDaemon
        );
        assert_eq!(life_after(&[LastResultHandedOver, LastRecordFed]), Life::Ended);
    }

    #[test]
    fn a_run_that_grows_after_its_end_shows_as_ended_until_it_is_decoded_again() {
        let opening = life_after(&[LastRecordFed, LastResultHandedOver, MustBeginAgain]);
        assert!(opening.has_ended() && !opening.takes_records());
        assert!(!opening.after(OutputBegun).has_ended());
    }
}
