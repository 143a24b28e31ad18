//! Which files become runs. These rules know only the facts that they are given.

use std::time::Duration;

use crate::daemon::config::LimitSettings;
use crate::text::named::named_enum;

named_enum! {
    /// Why a file is not followed, in `fxtail_refused_files_total`. Each file counts once. One that
    /// is unreadable or no trace counts only if it was named, or has the name of a trace or a tail
    /// file.
    pub enum Reason {
        /// It was there before the daemon, and its job is over.
        Old = "old",
        /// It comes from another host, under `this_host_only`.
        OtherHost = "other_host",
        /// It is no FxT trace. Compressed traces and OTF2 archives are for the other commands.
        NotFxt = "not_fxt",
        /// It is a trace of the kernel, or of another program without `--map`.
        NotStarpu = "not_starpu",
        /// A release of StarPU before 1.1 wrote it.
        TooOld = "too_old",
        /// A rastro file for which there is no place.
        Rastro = "rastro",
        /// It lacks the start of its run, as after Ctrl-C in a job that goes on.
        Stub = "stub",
        /// It has a damaged header, or is a tail file that is damaged or of a newer version.
        Damaged = "damaged",
        /// It cannot be opened.
        Unreadable = "unreadable",
        /// A link, a FIFO, a socket or a device.
        NotRegular = "not_regular",
        /// It waits for a place under `limits.traces`.
        TooManyTraces = "too_many_traces",
        /// It waits for a place under `limits.traces_per_user`.
        TooManyTracesOfUser = "too_many_traces_of_user",
    }
}

/// What is known of a run once its files are open.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    pub is_of_this_host: bool,
    /// The user named the trace, or named its path while only its tail file exists.
    pub is_asked_for: bool,
    /// How long before this daemon's start the file last changed, unless it has changed since.
    pub idle_before_watch: Option<Duration>,
    /// Its process is there, or its copier reports.
    pub shows_life: bool,
}

/// What this daemon is to follow.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub this_host_only: bool,
    /// For how long before this daemon's start no daemon was watching.
    pub unwatched_for: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// With the reason, for the log.
    Take(&'static str),
    /// It is old, so it is taken only to complete an output that an earlier daemon began.
    TakeIfUnfinished,
    Leave(Reason),
}

pub fn decide(facts: Facts, policy: Policy) -> Decision {
    match facts.idle_before_watch {
        _ if policy.this_host_only && !facts.is_of_this_host => Decision::Leave(Reason::OtherHost),
        _ if facts.is_asked_for => Decision::Take("it was named"),
        None => Decision::Take("it has changed since the daemon started"),
        Some(idle) if idle <= policy.unwatched_for => {
            Decision::Take("it changed while no daemon was watching")
        }
        Some(_) if facts.shows_life => Decision::Take("its job still runs"),
        Some(_) => Decision::TakeIfUnfinished,
    }
}

/// The limit that one more run would pass, with a sentence for the user.
pub fn crowding(
    of_owner: usize,
    in_all: usize,
    limits: &LimitSettings,
) -> Option<(Reason, String)> {
    if of_owner >= limits.traces_per_user.get() {
        let why = format!("its owner has {of_owner} traces already (limits.traces_per_user)");
        Some((Reason::TooManyTracesOfUser, why + "; it waits"))
    } else if in_all >= limits.traces.get() {
        let why = format!("{in_all} traces are followed already (limits.traces); it waits");
        Some((Reason::TooManyTraces, why))
    } else {
        None
    }
}

/// How a file that is not followed is watched from now on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// It is considered again at the next look, changed or not.
    Soon,
    /// It is examined at every look, since a rerun may overwrite it.
    WhenOverwritten,
    /// It gets no more attention than any other file.
    Never,
}

pub fn retry(reason: Reason, is_likely_trace: bool) -> Retry {
    match reason {
        Reason::TooManyTraces | Reason::TooManyTracesOfUser | Reason::Rastro => Retry::Soon,
        Reason::Unreadable if is_likely_trace => Retry::Soon,
        Reason::NotFxt | Reason::NotRegular | Reason::Unreadable => Retry::Never,
        _ => Retry::WhenOverwritten,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);
    const POLICY: Policy = Policy { this_host_only: false, unwatched_for: MINUTE };

    fn is_taken(facts: Facts, policy: Policy) -> bool {
        matches!(decide(facts, policy), Decision::Take(_))
    }

    #[test]
    fn a_trace_is_old_only_if_an_earlier_daemon_could_have_seen_its_end() {
        let idle = |time| Facts { idle_before_watch: Some(time), ..Facts::default() };
        assert!(is_taken(Facts::default(), POLICY));
        assert!(is_taken(idle(MINUTE / 2), POLICY));
        assert_eq!(decide(idle(2 * MINUTE), POLICY), Decision::TakeIfUnfinished);
        assert!(is_taken(Facts { shows_life: true, ..idle(2 * MINUTE) }, POLICY));
        assert!(is_taken(Facts { is_asked_for: true, ..idle(2 * MINUTE) }, POLICY));
    }

    #[test]
    fn another_hosts_trace_is_left_even_if_it_was_named() {
        let policy = Policy { this_host_only: true, ..POLICY };
        let named = Facts { is_asked_for: true, ..Facts::default() };
        assert_eq!(decide(named, policy), Decision::Leave(Reason::OtherHost));
        assert!(is_taken(Facts { is_of_this_host: true, ..named }, policy));
    }

    #[test]
    fn a_user_meets_their_own_limit_first_and_their_trace_waits() {
        let reason = |of_owner, in_all| {
            crowding(of_owner, in_all, &LimitSettings::default()).map(|(reason, _)| reason)
        };
        assert_eq!(reason(255, 511), None);
        assert_eq!(reason(256, 512), Some(Reason::TooManyTracesOfUser));
        assert_eq!(reason(0, 512), Some(Reason::TooManyTraces));
        assert_eq!(retry(Reason::TooManyTraces, false), Retry::Soon);
        assert_eq!(retry(Reason::Unreadable, false), Retry::Never);
    }
}
