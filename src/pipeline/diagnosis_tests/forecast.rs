//! The time left, held against the true end of recorded jobs.

use super::Patient;
use crate::model::forecast::{Expected, Forecast, ForecastBasis};

/// What was foreseen at one moment, in seconds.
#[derive(Debug)]
struct Prediction {
    left: f64,
    truly_left: f64,
    run: f64,
    forecast: Forecast,
}

/// A prediction at each twentieth of the run, from a quarter in.
fn predictions(job: &str, expected: Option<Expected>) -> Vec<Prediction> {
    let last = Patient::sick(job, "").last_snapshot();
    let end = last.last_task_seconds.unwrap();
    let run = last.graph.unwrap().span_seconds;
    let mut patient = Patient::sick(job, "");
    if let Some(expected) = expected {
        patient.pipeline.diagnoser_mut().expect(expected);
    }
    let predict = |twentieth: u32| {
        patient.feed_until_second(end - run * f64::from(20 - twentieth) / 20.0);
        let snapshot = patient.snapshot_after(0);
        Prediction {
            left: snapshot.remaining_seconds.unwrap(),
            truly_left: end - snapshot.elapsed_seconds,
            run,
            forecast: snapshot.forecast.unwrap(),
        }
    };
    (5..20).map(predict).collect()
}

fn errors(predictions: &[Prediction]) -> Vec<f64> {
    predictions.iter().map(|one| (one.left - one.truly_left) / one.run).collect()
}

#[track_caller]
fn assert_within_a_tenth(predictions: &[Prediction], basis: ForecastBasis) {
    let errors = errors(predictions);
    println!("errors, as shares of the run: {errors:.3?}");
    assert!(errors.iter().all(|error| error.abs() < 0.1), "{errors:?}");
    for Prediction { forecast, .. } in predictions {
        assert_eq!(forecast.basis, basis);
        assert_eq!(forecast.covers_whole_run, basis != ForecastBasis::Submitted);
    }
}

#[track_caller]
fn assert_ranges_hold(predictions: &[Prediction]) {
    for one in predictions {
        let range = one.forecast.low_seconds..=one.forecast.high_seconds;
        assert!(range.contains(&one.truly_left) && range.contains(&one.left), "{one:?}");
    }
}

#[test]
fn a_cholesky_of_30_tiles_on_8_workers_is_foreseen_within_a_tenth() {
    let predictions = predictions("cholesky_wide", None);
    assert_within_a_tenth(&predictions, ForecastBasis::Submitted);
    assert_ranges_hold(&predictions);
}

#[test]
fn the_range_holds_the_end_where_the_tail_dominates() {
    let predictions = predictions("cholesky_narrow", None);
    println!("errors, as shares of the run: {:.3?}", errors(&predictions));
    assert_ranges_hold(&predictions);
}

#[test]
fn a_count_of_iterations_gives_the_whole_run() {
    for (job, count) in [("steady_phases", 8), ("cholesky_wide", 30), ("ring_ok_0", 20)] {
        let predictions = predictions(job, Some(Expected::Iterations(count)));
        assert_within_a_tenth(&predictions, ForecastBasis::Iterations);
    }
}

#[test]
fn without_a_total_or_with_one_that_is_passed_only_what_is_submitted_is_covered() {
    for expected in [None, Some(Expected::Iterations(1))] {
        let mut patient = Patient::sick("steady_phases", "");
        expected.into_iter().for_each(|expected| patient.pipeline.diagnoser_mut().expect(expected));
        patient.feed_until(|model| model.now() > 5 * super::SECOND && model.pending_tasks() > 20);
        let forecast = patient.snapshot_after(0).forecast.unwrap();
        assert!(!forecast.covers_whole_run && forecast.sentence.contains("submitted"));
    }
}

#[test]
fn an_earlier_run_gives_the_whole_run_even_at_another_pace() {
    let earlier = Patient::sick("steady_phases", "").slowed(2).last_snapshot();
    let predictions = predictions("steady_phases", Expected::like(&earlier));
    assert_within_a_tenth(&predictions, ForecastBasis::Like);
    assert_eq!(Expected::like(&Patient::sick("hang", "").fed_whole().snapshot_after(0)), None);
}

#[test]
fn iterations_have_a_time_and_a_drift() {
    let mut patient = Patient::sick("ring_ok_0", "");
    patient.feed_until(|model| model.totals(model.now()).kinds.iter().any(|kind| kind.tasks >= 10));
    let now = patient.clock_after(0);
    patient.redate(|time| now + time.saturating_sub(now) * 3);
    let iterations = patient.last_snapshot().iterations.unwrap();
    assert_eq!(iterations.completed, 19);
    assert!((1.2..3.0).contains(&iterations.drift.unwrap()), "{iterations:?}");
    assert!(iterations.sentence.contains("more than the earliest"), "{iterations:?}");
}
