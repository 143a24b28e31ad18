//! The board of `open` and `report`: finished runs, with what only their files together can tell.

use std::path::PathBuf;
use std::sync::Arc;

use super::compare::Ranking;
use super::predict::{Conditions, predict};
use crate::api::board::{Board, Status};
use crate::store::paths::{self, LoadedRuns};

/// At most this much of saved results' traces is read for predictions, so that they open quickly.
const MOST_BYTES_FOR_PREDICTIONS: u64 = 512 << 20;

pub fn board_of(paths: &[PathBuf]) -> anyhow::Result<Board> {
    let mut loaded = paths::load_with_timelines(paths)?;
    add_predictions(&mut loaded);
    let ranking = Ranking::of(&loaded.results);
    let has_several = ranking.sweep.job_count() > 1;
    Ok(Board {
        sweep: has_several.then(|| ranking.with_comparisons().into()),
        ..loaded.into_board()
    })
}

fn add_predictions(loaded: &mut LoadedRuns) {
    let jobs = paths::by_job(loaded.results.iter_mut().map(|result| &mut result.run));
    let mut room = MOST_BYTES_FOR_PREDICTIONS;
    for runs in jobs.filter(|runs| runs.iter().all(|it| it.status == Status::Finished)) {
        let Some(traces) = paths::traces_within(runs.iter().map(|run| &**run), &mut room) else {
            continue;
        };
        let prediction = predict(&traces, &Conditions::default())
            .inspect_err(|error| tracing::debug!("no prediction: {error:#}"));
        let prediction = prediction.ok().map(Arc::new);
        runs.into_iter().for_each(|run| run.job_prediction.clone_from(&prediction));
    }
}
