//! A prediction in sentences and tables.

use super::graph::JobGraph;
use super::{Conditions, main_kind};
use crate::analysis::table::table;
use crate::api::prediction::{Prediction, Scaling};
use crate::model::graph::quoted;
use crate::text::{count_of, exact_duration, percent, printable};

const ASSUMPTIONS: &str = "It assumes that each task, with the time taken to start it, lasts as long \
    as it did and stays on its rank and kind of worker; that a free worker takes the ready task of the \
    highest priority; and that the application submits and waits as it did. More workers that share \
    caches and memory can make tasks slower.";
const OF_MESSAGES: &str = " Each message takes as long as it did, and none delays another.";

pub(super) fn add_to(prediction: &mut Prediction, graph: &JobGraph, conditions: &Conditions) {
    let each_rank = if graph.ranks > 1 { " on each rank" } else { "" };
    let mut sentences = vec![check(prediction)];
    let changes = changes(graph, conditions, each_rank);
    if let Some(doubt) = &prediction.doubt {
        let lead = changes.as_ref().map_or("It takes".into(), |it| format!("With {it}, it takes"));
        let (area, path) = (prediction.area_bound_seconds, prediction.critical_path_seconds);
        sentences.push(format!("There is no prediction: {doubt}."));
        sentences.push(format!(
            "{lead} at least {}: its area bound is {}, and its critical path {}.",
            exact_duration(area.max(path)),
            exact_duration(area),
            exact_duration(path),
        ));
    }
    let times = prediction.predicted_seconds.zip(prediction.replayed_seconds);
    if let Some((changes, (predicted, replayed))) = changes.zip(times) {
        let change = match predicted / replayed - 1.0 {
            -0.005..0.005 => "no change".into(),
            share @ ..0.0 => format!("{} less", percent(-share)),
            share => format!("{} more", percent(share)),
        };
        sentences.push(format!(
            "With {changes}, it would take {}: {change}.",
            exact_duration(predicted)
        ));
    }
    sentences.extend(prediction.scaling.as_ref().map(|scaling| limit(scaling, each_rank)));
    prediction.sentences = sentences;
    let counts_messages = graph.has_messages && !conditions.has_free_network;
    prediction.assumptions =
        ASSUMPTIONS.to_owned() + if counts_messages { OF_MESSAGES } else { "" };
}

fn check(prediction: &Prediction) -> String {
    let recorded = exact_duration(prediction.recorded_seconds);
    let lead =
        format!("From the first task's submission to the last one's end, the run took {recorded}.");
    let Some((replayed, error)) = prediction.replayed_seconds.zip(prediction.error) else {
        return lead;
    };
    let replayed = exact_duration(replayed);
    format!(
        "{lead} Replayed unchanged, it takes {replayed}: an error of {:.1}%.",
        error.abs() * 100.0
    )
}

/// "8 CPU workers and "gemm" 2 times as fast"
fn changes(graph: &JobGraph, conditions: &Conditions, each_rank: &str) -> Option<String> {
    let workers = conditions.workers.iter().map(|&(kind, count)| {
        let noun = format!("{} worker", kind.unwrap_or_else(|| main_kind(graph)).title());
        count_of(count.into(), &noun) + each_rank
    });
    let speedups = conditions.speedups.iter();
    let speedups =
        speedups.map(|(name, factor)| format!("{} {factor} times as fast", quoted(name)));
    let network = conditions.has_free_network.then(|| "a free network".to_owned());
    let all: Vec<_> = workers.chain(speedups).chain(network).collect();
    (!all.is_empty()).then(|| all.join(" and "))
}

fn limit(scaling: &Scaling, each_rank: &str) -> String {
    let (kind, least) = (scaling.kind.title(), exact_duration(scaling.least_seconds));
    match scaling.enough_workers {
        Some(count) => format!(
            "Beyond {}{each_rank}, more gain little: any number of them takes about {least} or more.",
            count_of(count.into(), &format!("{kind} worker"))
        ),
        None => format!("With any number of {kind} workers, it takes about {least} or more."),
    }
}

pub fn describe(prediction: &Prediction) -> String {
    let lines = prediction.sentences.iter().map(|line| format!("{}\n", printable(line)));
    let mut text: String = lines.collect();
    let replayed = prediction.replayed_seconds.unwrap_or_default();
    if let Some(scaling) = &prediction.scaling {
        let rows = scaling.points.iter().map(|point| {
            let speed = format!("{:.2}", replayed / point.seconds);
            [point.workers.to_string(), exact_duration(point.seconds), speed]
        });
        let workers = format!("{} workers", scaling.kind.title());
        text += &table([&workers, "time", "times as fast"], 0, rows.collect());
    }
    let rows = prediction.kernels.iter().map(|kernel| {
        let [total, gain] = [kernel.total_seconds, kernel.gain_seconds].map(exact_duration);
        [kernel.name.to_string(), total, gain, percent(kernel.gain_seconds / replayed)]
    });
    text += &table(["task", "total", "halving it saves", "of the run"], 1, rows.collect());
    format!("{text}\n{}\n", prediction.assumptions)
}
