//! Reads the checkpoints of fxtail 0.2.0, which held its whole model, as plain data.
//!
//! Such a state is a version number and then a map. Where a part of it has the field names of one
//! of our types, it is read as that, and its other fields are skipped.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::plain::{Fields, Plain};
use super::*;

/// The orders of its lists, which it does not name.
const IDLE_REASONS: &str = "submission throttled synchronisation imbalance low_parallelism \
    mpi_wait transfers overhead starpu_pause unknown";
const WORKER_STATES: &str = "executing fetching scheduling overhead sleeping inactive unknown";
const CHAIN_WAITS: &str = "worker transfer submission message";
const WORKER_KINDS: &str = "cpu cuda opencl hip sycl fpga mic mpi tcpip unknown";
const JOB_STAGES: &str = "Mentioned Pending Ended Done";

fn words(list: &str) -> impl Iterator<Item = Word> {
    list.split(' ').map(Word::from)
}

pub fn legend() -> Legend {
    Legend {
        idle_reasons: words(IDLE_REASONS).collect(),
        worker_states: words(WORKER_STATES).collect(),
        chain_waits: words(CHAIN_WAITS).collect(),
    }
}

/// The lists that it reads may take `max_bytes` of memory.
pub fn read(state: &[u8], max_bytes: u64) -> Result<Base> {
    list::with_room(max_bytes, || {
        let mut state = Plain(state);
        ensure(state.take_first()?.parse::<u32>()? == 1, "its state is not of version 1")?;
        let all = state.fields()?;
        let observers = all.fields("observers")?;
        let diagnoser = observers.fields("diagnoser")?;
        let forecaster = diagnoser.fields("forecaster")?;
        let has_timeline = observers.get::<Option<IgnoredAny>>("timeline")?.is_some();
        Ok(Base {
            legend: legend(),
            reading: state.parse()?,
            run: run(all.fields("model")?)?,
            graph: graph(diagnoser.plain("graph")?)?,
            forecast: Forecast {
                expected: forecaster.get("expected")?,
                iterations: forecaster.get("iterations")?,
                inner: None,
                progress: forecaster.fields("progress")?.get("points")?,
            },
            evidence: observers.get("diagnoser")?,
            timeline: has_timeline.then(|| timeline(observers.fields("timeline")?)).transpose()?,
        })
    })
}

fn run(model: Fields) -> Result<Run> {
    let workers = model.fields("workers")?;
    let idle = model.fields("idle")?;
    let anomalies = model.fields("anomalies")?;
    let threads = model.fields("threads")?.get::<List<SavedThread>>("list")?;
    Ok(Run {
        origin: model.get("origin")?,
        now: model.get("now")?,
        events: model.get("events")?,
        recording: model.get("recording")?,
        names: model.fields("names")?.get("texts")?,
        threads: threads.0.into_iter().map(thread).collect(),
        workers: workers.get("list")?,
        devices: List::default(),
        surroundings: None,
        record_cost: None,
        halts: (workers.get("halts")?, workers.get("halted_at")?),
        sleep: Sleep {
            since: idle.get("since")?,
            open_for: idle.get("open_for")?,
            by_kind: words(WORKER_KINDS).zip(idle.get::<List<_>>("kinds")?.0).collect(),
        },
        queue: model.get("queue")?,
        executed: model.get("executed")?,
        data: data(model.fields("data")?)?,
        mpi: model.get("mpi")?,
        recent: model.get("history")?,
        anomalies: anomalies.get("counts")?,
        unknown_codes: anomalies.get("unknown_codes")?,
        has_lost_detail: model.fields("shortage")?.get("has_lost_detail")?,
    })
}

#[derive(Deserialize)]
struct SavedThread {
    id: u64,
    role: SavedRole,
    activity: Word,
    ended: bool,
    waiting: bool,
    throttled: bool,
}

#[derive(Deserialize)]
enum SavedRole {
    Worker(IgnoredAny),
    Driver,
    Application,
    Mpi,
}

fn thread(saved: SavedThread) -> Thread {
    let role = match saved.role {
        SavedRole::Worker(_) => "Worker",
        SavedRole::Driver => "Driver",
        SavedRole::Application => "Application",
        SavedRole::Mpi => "Mpi",
    };
    copy_fields!(
        saved,
        Thread {
            id,
            role: role.into(),
            activity,
            ended,
            waiting,
            throttled,
            is_driver_asleep: false,
            callbacks: 0
        }
    )
}

fn data(data: Fields) -> Result<Data> {
    let is_node = data.get::<List<bool>>("is_node")?.at_most(u16::MAX.into())?;
    let ids = data.fields("ids")?;
    let open = data.get::<Pairs<u64, Transfer>>("open")?;
    Ok(Data {
        nodes: (0..).zip(is_node).filter_map(|(node, is_node)| is_node.then_some(node)).collect(),
        used: data.get("used")?,
        handles: data.fields("handles")?.get("by_address")?,
        open_transfers: open.0.0.into_iter().map(|(_, transfer)| transfer).collect(),
        transfer_ids: (ids.get("highest")?, ids.get("seen")?),
        links: data.get("links")?,
    })
}

fn graph(whole: Plain) -> Result<Graph> {
    let graph = whole.fields()?;
    let levels = graph.fields("levels")?;
    Ok(Graph {
        jobs: jobs(graph.fields("nodes")?)?,
        tags: graph.get("tags")?,
        levels: (levels.get("deepest")?, levels.get("reached")?),
        chain: graph.get("chain")?,
        outliers: graph.fields("outliers")?.get("groups")?,
        sources: graph.fields("sources")?.get("places")?,
        acquisitions: graph.get("acquisitions")?,
        workers: graph.get("workers")?,
        progress: whole.parse()?,
    })
}

/// The id, the path's three fields, the first edge, the count of waiters, the level, the source,
/// the stage and the flags.
type SavedJob<'a> = (u64, u64, u64, u64, u32, u32, u32, u16, &'a str, u8);

/// Its jobs lie in a ring, at the low bits of their ids. Their edges are linked lists in one table.
fn jobs(nodes: Fields) -> Result<Jobs> {
    let ring: List<SavedJob> = nodes.get("ring")?;
    let displaced: Pairs<u64, SavedJob> = nodes.get("displaced")?;
    let edges: List<(i32, u32)> = nodes.get("edges")?;
    let mut dependencies = Vec::new();
    let mut job =
        |&(job, length, link, gate, mut edge, _, level, source, stage, flags): &SavedJob| {
            while edge != 0 {
                let found = edges.get(edge as usize).filter(|_| dependencies.len() < edges.len());
                let &(distance, next) =
                    found.ok_or_else(|| Invalid("its edges are tangled".into()))?;
                dependencies.push((job, distance));
                edge = next;
            }
            let stage = JOB_STAGES.split(' ').position(|known| known == stage);
            let [is_pending_task, has_tag, acquires, releases] =
                [1, 2, 4, 8].map(|bit| flags & bit != 0);
            Ok(Job {
                job,
                path: Path { length, link, gate },
                level,
                source,
                stage: stage.ok_or_else(|| Invalid("a job has an unknown stage".into()))? as u8,
                is_pending_task,
                has_tag,
                acquires,
                releases,
            })
        };
    let used =
        ring.iter().enumerate().filter(|(place, saved)| saved.0 as usize % ring.len() == *place);
    let recent = used.map(|(_, saved)| job(saved)).collect::<Result<_>>()?;
    let older = displaced.0.iter().map(|(_, saved)| job(saved)).collect::<Result<_>>()?;
    dependencies.reverse();
    Ok(Jobs {
        remembered: ring.len() as u32,
        recent,
        older,
        most_older: nodes.get("most_displaced")?,
        dependencies: List(dependencies),
        old_lengths: nodes.get("old_lengths")?,
        forgotten_below: nodes.get("forgotten_below")?,
    })
}

fn timeline(timeline: Fields) -> Result<Timeline> {
    let names = timeline.fields("names")?;
    let numbers = names.get::<List<u16>>("by_id")?.at_most(MAX_NAMES)?;
    let mut numbered: Vec<_> =
        numbers.into_iter().zip(0..).filter(|(number, _)| *number > 0).collect();
    numbered.sort_unstable();
    Ok(Timeline {
        tasks: timeline.get("tasks")?,
        transfers: timeline.get("transfers")?,
        links: timeline.get("links")?,
        transfers_without_lane: timeline.get("transfers_without_lane")?,
        names: numbered.into_iter().map(|(_, name)| name).collect(),
        longest: names.get("longest")?,
        names_over_limit: names.get("over_limit")?,
        samples: timeline.get("samples")?,
        marks: timeline.get("marks")?,
        resumed_at: timeline.get("resumed_at")?,
        in_damage: timeline.get("in_damage")?,
    })
}
