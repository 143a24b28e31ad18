use super::*;

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

fn extent(copied_until: u64) -> Extent {
    Extent { trace: None, copied_until }
}

fn look(wall: f64) -> Option<Look> {
    Some(Look { monotonic: None, wall })
}

fn running(quiet_for: Duration) -> Signs {
    Signs { phase: Phase::Running, quiet_for, is_written: true, ..Signs::default() }
}

fn copied(liveness: &Liveness, now: Instant) -> Signs {
    Signs {
        copier_says: Some(ProcessState::Recording),
        copier_silent_for: liveness.copier_silent_for(now),
        ..running(liveness.quiet_for(now))
    }
}

fn status(signs: Signs) -> Status {
    signs.status(&WatchSettings::default()).0
}

fn end(signs: Signs, process: Presence, file: FileFate) -> Option<End> {
    signs.end(&WatchSettings::default(), || (process, file))
}

#[test]
fn a_copier_is_live_while_its_reports_change_whatever_their_dates() {
    let start = Instant::now();
    for clock in [0.0, 1.7e9, 9e11] {
        let mut liveness = Liveness::new(start, extent(8), look(clock), Duration::ZERO);
        for second in 1..=60 {
            let now = start + second * SECOND;
            liveness.observe(now, extent(8), look(clock - f64::from(second)));
            assert!(copied(&liveness, now).is_live());
            assert_eq!(status(copied(&liveness, now)), Status::Running);
        }
        liveness.observe(start + 63 * SECOND, extent(8), look(clock - 60.0));
        assert_eq!(status(copied(&liveness, start + 63 * SECOND)), Status::Stale);
    }
}

#[test]
fn a_report_that_never_changes_is_no_sign_of_life() {
    let start = Instant::now();
    let mut liveness = Liveness::new(start, extent(8), look(9e11), Duration::ZERO);
    liveness.observe(start + SECOND, extent(8), look(9e11));
    assert!(!copied(&liveness, start + SECOND).is_live());
}

#[test]
fn growth_ends_a_silence_that_began_before_the_first_look() {
    let start = Instant::now();
    let mut liveness = Liveness::new(start, extent(8), None, HOUR);
    assert_eq!(liveness.quiet_for(start + SECOND), HOUR + SECOND);
    liveness.observe(start + 2 * SECOND, extent(16), None);
    assert_eq!(liveness.quiet_for(start + 3 * SECOND), SECOND);
}

#[test]
fn a_run_turns_stale_at_the_time_that_was_published() {
    let settings = WatchSettings::default();
    assert_eq!(running(4 * SECOND).seconds_until_stale(&settings), 6.0);
    assert_eq!(status(running(9 * SECOND)), Status::Running);
    assert_eq!(status(running(10 * SECOND)), Status::Stale);

    let live = Signs {
        copier_says: Some(ProcessState::Recording),
        copier_silent_for: Some(Duration::ZERO),
        ..running(HOUR)
    };
    assert_eq!(live.seconds_until_stale(&settings), 10.0);
    assert_eq!(Signs { behind_for: 25 * SECOND, ..live }.seconds_until_stale(&settings), -15.0);
}

#[test]
fn an_end_is_shown_only_once_the_output_is_written() {
    let ended = Signs { has_ended: true, ..running(SECOND) };
    assert_eq!(status(ended), Status::Aborted);
    assert_eq!(status(Signs { phase: Phase::Finished, ..ended }), Status::Finished);
    assert_eq!(status(Signs { is_written: false, ..ended }), Status::Running);
}

#[test]
fn a_run_lasts_as_long_as_its_process() {
    for file in [FileFate::InPlace, FileFate::Moved, FileFate::Deleted] {
        assert_eq!(end(running(1000 * HOUR), Presence::Alive, file), None);
        assert_eq!(end(running(SECOND), Presence::Gone, file), None);
        assert_eq!(end(running(2 * SECOND), Presence::Gone, file), Some(End::ProcessGone));
    }
}

#[test]
fn without_a_process_to_see_the_files_decide() {
    let paused = Signs { phase: Phase::Paused, ..running(Duration::ZERO) };
    let finished = Signs { phase: Phase::Finished, is_read_whole: true, ..paused };
    let cases = [
        (paused, FileFate::InPlace, 12 * HOUR, End::GivenUp),
        (paused, FileFate::Moved, 10 * SECOND, End::Lost),
        (paused, FileFate::Deleted, 2 * SECOND, End::Deleted),
        (Signs { is_in_flush: true, ..paused }, FileFate::InPlace, 10 * SECOND, End::TornFlush),
        (finished, FileFate::InPlace, SECOND / 2, End::Shutdown),
        (
            Signs { ends_unseen_in_pause: true, ..paused },
            FileFate::InPlace,
            2 * SECOND,
            End::LastFlushInPause,
        ),
    ];
    for (signs, file, patience, reason) in cases {
        let after = |quiet_for| end(Signs { quiet_for, ..signs }, Presence::Unknown, file);
        assert_eq!(after(patience - SECOND / 100), None, "{reason}");
        assert_eq!(after(patience), Some(reason));
    }
}

#[test]
fn a_copier_that_reports_outweighs_the_pid() {
    let says = |state| Signs {
        copier_says: Some(state),
        copier_silent_for: Some(SECOND),
        ..running(HOUR)
    };
    assert_eq!(end(says(ProcessState::Recording), Presence::Gone, FileFate::InPlace), None);
    let gone = end(says(ProcessState::Gone), Presence::Alive, FileFate::InPlace);
    assert_eq!(gone, Some(End::CopierSaw));
}
