//! The live scopes, on recordings of real jobs: a test can choose the time, which a job cannot.

use std::io::Read;

use crate::fxt::Header;
use crate::model::Model;
use crate::model::diagnosis::Diagnosis;
use crate::model::vocabulary::{Phase, WorkerState};
use crate::pipeline::{Options, Pipeline};

/// A job under diagnosis, from a file under tests/.
struct Patient {
    pipeline: Pipeline<()>,
    events: Vec<u8>,
    fed: usize,
}

impl Patient {
    fn new(recording: &str, thresholds: &str) -> Patient {
        let path = format!("{}/tests/{recording}.xz", env!("CARGO_MANIFEST_DIR"));
        let mut bytes = Vec::new();
        let file = std::fs::File::open(path).unwrap();
        liblzma::read::XzDecoder::new(file).read_to_end(&mut bytes).unwrap();
        let header = Header::parse(&bytes).unwrap().unwrap();
        let options =
            Options { thresholds: toml::from_str(thresholds).unwrap(), ..Options::offline(None) };
        let events = bytes.split_off(header.events_offset() as usize);
        Patient { pipeline: Pipeline::new(&header, options, ()), events, fed: 0 }
    }

    fn sick(illness: &str, thresholds: &str) -> Patient {
        Patient::new(&format!("diagnoses/recordings/{illness}"), thresholds)
    }

    /// Feeds at most one more record, if there is any.
    fn advance(&mut self) -> bool {
        let next = self.events[self.fed..].chunks(32).next().unwrap_or_default();
        self.pipeline.feed(next);
        self.fed += next.len();
        !next.is_empty()
    }

    fn feed_until(&mut self, reached: impl Fn(&Model) -> bool) {
        while !reached(self.pipeline.model()) {
            assert!(self.advance());
        }
    }

    fn fed_whole(mut self) -> Patient {
        while self.advance() {}
        self
    }

    /// With a copier that has seen no record for that many seconds.
    fn after_silence(&self, seconds: u64) -> Vec<Diagnosis> {
        let model = self.pipeline.model();
        let until = model.origin().map(|origin| origin + model.now() + seconds * 1_000_000_000);
        self.pipeline.snapshot(until).diagnoses
    }

    /// Every first diagnosis that a viewer sees while the job runs.
    fn headlines(mut self) -> Vec<String> {
        let mut seen = Vec::new();
        while self.advance() {
            seen.extend(self.after_silence(0).first().map(|diagnosis| diagnosis.name.to_string()));
        }
        seen.dedup();
        seen
    }
}

fn names(diagnoses: &[Diagnosis]) -> Vec<String> {
    diagnoses.iter().map(|diagnosis| diagnosis.name.to_string()).collect()
}

const SHORT_WINDOW: &str = "window = '1s'\nhold = '2s'\n";

#[test]
fn a_hang_is_stuck_after_thirty_seconds_and_nothing_else() {
    let patient = Patient::sick("hang", "").fed_whole();
    let before = &patient.after_silence(29)[0];
    assert!(
        !before.critical && before.message.contains("now wait for task \"hang\""),
        "{before:?}"
    );
    for silence in [30, 600] {
        let found = patient.after_silence(silence);
        assert_eq!(names(&found), ["stuck_task"]);
        assert!(
            found[0].critical && found[0].message.starts_with("Task \"hang\" has been running")
        );
    }
}

#[test]
fn a_task_is_not_stuck_before_ten_times_the_longest_of_its_name() {
    let mut patient = Patient::sick("memory_pressure", "stuck_after = '1ms'");
    patient.feed_until(|model| {
        model.tasks_ended() >= 20
            && model.workers().iter().any(|worker| worker.state == WorkerState::Executing)
    });
    assert!(!names(&patient.after_silence(1)).contains(&"stuck_task".into()));
    assert!(patient.after_silence(20)[0].message.contains("the longest before it took"));
}

#[test]
fn a_deadlock_is_stalled_after_a_minute_and_never_low_parallelism() {
    let patient = Patient::sick("deadlock", "").fed_whole();
    assert_eq!(names(&patient.after_silence(59)), [""; 0]);
    let found = patient.after_silence(61);
    assert_eq!(names(&found), ["stalled"]);
    assert!(found[0].message.contains("10 are pending, none of them ready"), "{found:?}");
}

#[test]
fn stale_data_is_no_hang() {
    for illness in ["hang", "deadlock"] {
        let patient = Patient::sick(illness, "stalled_after = '1ns'").fed_whole();
        let found = patient.pipeline.snapshot(None).diagnoses;
        assert!(!found.iter().any(|diagnosis| diagnosis.critical), "{found:?}");
    }
}

#[test]
fn a_killed_run_keeps_the_hang_of_its_last_known_moment() {
    for (illness, name) in [("hang", "stuck_task"), ("deadlock", "stalled")] {
        let mut patient = Patient::sick(illness, "").fed_whole();
        patient.pipeline.finish();
        let found = patient.after_silence(100);
        assert_eq!(names(&found), [name]);
        assert!(found[0].message.starts_with("When the trace ends"));
    }
}

#[test]
fn a_paused_trace_gets_no_diagnosis() {
    let mut patient = Patient::new("recordings/1.4.7-paused/prof_file_user_0", "");
    let mut pauses = 0;
    while patient.advance() {
        if patient.pipeline.model().phase() == Phase::Paused {
            pauses += 1;
            assert_eq!(names(&patient.after_silence(1000)), [""; 0]);
        }
    }
    assert!(pauses > 0);
}

#[test]
fn a_long_serial_phase_is_no_stall_and_shows_after_the_hold_time() {
    let mut patient = Patient::sick("serial_phase", SHORT_WINDOW);
    patient.feed_until(|model| {
        let asleep = model.workers().iter().all(|worker| worker.state == WorkerState::Sleeping);
        model.tasks_ended() == 200 && !model.application_waits() && asleep
    });
    assert_eq!(names(&patient.after_silence(1)), [""; 0]);
    for silence in [3, 1000] {
        let found = patient.after_silence(silence);
        assert_eq!(names(&found), ["submission"]);
        assert!(found[0].message.contains("serial phase"), "{found:?}");
    }
}

#[test]
fn a_healthy_job_is_never_diagnosed_while_it_runs() {
    assert_eq!(Patient::sick("healthy", SHORT_WINDOW).headlines(), [""; 0]);
}

#[test]
fn a_job_that_is_sick_from_its_start_need_not_wait_for_the_hold_time() {
    for illness in ["submission", "throttled", "synchronisation", "imbalance", "low_parallelism"] {
        let mut patient = Patient::sick(illness, "warm_up = '500ms'");
        patient.feed_until(|model| model.tasks_ended() >= 30);
        assert_eq!(names(&patient.after_silence(0)), [illness]);
    }
}

#[test]
fn a_higher_threshold_silences_a_rule() {
    assert_eq!(Patient::sick("imbalance", "imbalance = 0.95").headlines(), [""; 0]);
}
