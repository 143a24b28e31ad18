//! Makes what a `run` has sent fit to stand beside other users' runs, or refuses it.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::ensure;
use serde::Deserialize;

use crate::api::entry::RunEntry;
use crate::api::job::JobDigest;
use crate::api::label;
use crate::model::Anomaly;
use crate::server::gather::wire::FromReporter;

/// Twice the cost of an entry with the most workers, task names and peers of the default limits.
const MAX_COST: usize = 8 << 20;
/// An upper bound for the memory of an object or a list, and for that of any other value.
const BYTES_PER_BRACKET: usize = 512;
const BYTES_PER_COMMA: usize = 32;
/// Text that becomes a label stands in many series.
const MAX_NAME_BYTES: usize = 512;
const MAX_PATH_BYTES: usize = 1024;
const MAX_MEMORY_NODES: usize = 256;
const MAX_JOBS: usize = 64;
const MAX_DIAGNOSES: usize = 64;

/// The user at the other end of the socket.
pub struct Owner {
    pub uid: u32,
    /// `None` if the name that the job claims stands.
    pub name: Option<String>,
}

/// The most memory that this JSON takes once it is read. Brackets within strings count too.
fn cost_of(text: &str) -> anyhow::Result<usize> {
    let brackets = memchr::memchr2_iter(b'{', b'[', text.as_bytes()).count();
    let commas = memchr::memchr_iter(b',', text.as_bytes()).count();
    let cost = text.len() + brackets * BYTES_PER_BRACKET + commas * BYTES_PER_COMMA;
    ensure!(cost <= MAX_COST, "it would take too much memory");
    Ok(cost)
}

pub fn message(text: &str) -> anyhow::Result<FromReporter> {
    /// An answer goes to a browser as it is, and must not pass for a list of runs there.
    #[derive(Deserialize)]
    struct Drawing {
        r#type: String,
    }
    // The JSON in an answer stays text.
    if !text.starts_with(r#"{"answer":"#) {
        cost_of(text)?;
    }
    let message = serde_json::from_str(text)?;
    if let FromReporter::Answer { messages, .. } = &message {
        for text in messages {
            let drawing: Drawing = serde_json::from_str(text)?;
            ensure!(matches!(&*drawing.r#type, "view" | "inspection"), "an answer is no drawing");
        }
    }
    Ok(message)
}

/// Gives the entry, and its cost.
pub fn entry(text: &str, owner: &Owner) -> anyhow::Result<(RunEntry, usize)> {
    let cost = cost_of(text)?;
    let mut entry: RunEntry = serde_json::from_str(text)?;
    let run = Arc::make_mut(&mut entry.run);
    run.owner = owner.uid;
    run.user = owner.name.clone().or(run.user.take());
    run.is_past = false;
    ensure!(run.path.len() <= MAX_PATH_BYTES, "a path is too long");
    check_names([&run.id, &run.job, &run.host].map(String::as_str))?;
    check_names([&run.user, &run.hpc_job, &run.program].into_iter().flatten().map(String::as_str))?;
    ensure!(run.labels.len() <= label::MOST_LABELS, "there are too many labels");
    run.labels
        .iter()
        .try_for_each(|(name, value)| label::check(name, value))
        .map_err(anyhow::Error::msg)?;

    let figures = &mut run.snapshot;
    check_names(figures.task_details.iter().map(|task| &*task.name))?;
    check_names(figures.worker_details.iter().map(|worker| &*worker.name))?;
    let nodes = figures.memory_used_bytes.as_ref().map_or(0, |nodes| nodes.len());
    ensure!(nodes <= MAX_MEMORY_NODES, "there are too many memory nodes");
    figures.anomalies.retain(|name, _| Anomaly::ALL.iter().any(|known| known.name() == name));
    let accounts = || figures.account.iter().flat_map(|account| &account.kinds);
    check_names(accounts().flat_map(|kind| kind.shares.keys()).map(|name| &**name))?;
    // A series that stands twice makes node_exporter refuse the whole textfile.
    let tasks = figures.task_details.chunk_by(|a, b| a.name == b.name && a.kind == b.kind);
    ensure!(
        are_distinct(figures.kinds.iter().map(|kind| kind.kind))
            && are_distinct(accounts().map(|kind| kind.kind))
            && are_distinct(figures.transfers.iter().map(|link| (link.src, link.dst)))
            && are_distinct(figures.worker_details.iter().map(|worker| worker.id))
            && are_distinct(tasks.map(|alike| (&alike[0].name, alike[0].kind))),
        "a figure stands twice"
    );
    Ok((entry, cost))
}

pub fn jobs(mut jobs: Vec<JobDigest>, owner: &Owner) -> anyhow::Result<Vec<JobDigest>> {
    // A command that has run more jobs than these lists the latest last.
    jobs.drain(..jobs.len().saturating_sub(MAX_JOBS));
    for job in &mut jobs {
        job.owner = owner.uid;
        job.user = owner.name.clone().or(job.user.take());
        let optional = [&job.user, &job.hpc_job, &job.program].into_iter().flatten();
        check_names(optional.chain([&job.id, &job.hosts]).map(String::as_str))?;
        let bytes: usize = job.diagnoses.iter().map(String::len).sum();
        ensure!(
            job.diagnoses.len() <= MAX_DIAGNOSES && bytes <= MAX_NAME_BYTES,
            "too many diagnoses"
        );
    }
    Ok(jobs)
}

fn check_names<'a>(names: impl IntoIterator<Item = &'a str>) -> anyhow::Result<()> {
    ensure!(names.into_iter().all(|name| name.len() <= MAX_NAME_BYTES), "a name is too long");
    Ok(())
}

fn are_distinct<T: Ord>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.all(|item| seen.insert(item))
}
