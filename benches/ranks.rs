//! What a job of 1,000 ranks costs the `run` that gathers them, how old its page is, and
//! what `--push` adds.
//!
//! Rank 0 is a real `fxtail run`. The others are simulated: each has its own TLS connection, and
//! reports a recorded rank's figures, widened to 16 workers, as often as a real one would.
//!
//! usage: cargo bench --bench ranks [-- --quick]     ($FXTAIL names another binary)

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::{Value, json};
use support::{Answer, Daemon, Receiver, Recording};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsConnector;

const RANKS: u32 = 1000;
const WORKERS: usize = 16;
/// As in src/server/gather/reports.rs, for this many ranks.
const PERIOD: Duration = Duration::from_millis(550);
const BEAT: Duration = Duration::from_millis(50);
const REPORTS_FOR_EACH_ENTRY: u32 = 4;
/// How old a real rank's figures are when it reports them.
const DECODING_DELAY_SECONDS: f64 = 0.1;

/// What is measured of a message. Reading all of it would take the core that the server needs.
#[derive(Deserialize)]
struct Update {
    #[serde(default)]
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    ranks_seen: u32,
    rank_figures: Vec<Rank>,
}

#[derive(Deserialize)]
struct Rank {
    known_until: f64,
}

fn main() {
    let has = |flag: &str| std::env::args().any(|argument| argument == flag);
    if !has("--bench") {
        return;
    }
    let span = Duration::from_secs(if has("--quick") { 5 } else { 30 });
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();

    let folder = TempDir::new().unwrap();
    let messages = recorded_report(folder.path());
    let [report_bytes, entry_bytes] = messages.each_ref().map(String::len);
    println!("{RANKS} ranks, with reports of {report_bytes} bytes and entries of {entry_bytes}\n");
    let output = folder.path().join("output");
    let gatherer = start_job(&output, &[], &messages);

    let touches = Inotify::init(InitFlags::IN_NONBLOCK).unwrap();
    touches.add_watch(&output, AddWatchFlags::IN_ALL_EVENTS).unwrap();
    println!(
        "| Case | Share of a core | Peak memory | Oldest rank: median | Worst |\n|---|---|---|---|---|"
    );
    measure(&gatherer, span, Case::Alone);
    measure(&gatherer, span, Case::Viewed);
    let is_touched = touches.read_events().is_ok();
    let scrapes = time_scrapes(&gatherer);
    drop(gatherer);

    let receiver = Receiver::start(Answer::Status(200), None);
    let gatherer =
        start_job(&folder.path().join("pushing"), &["--push", &receiver.url()], &messages);
    support::wait_until("a whole push", || receiver.requests().len() > 100);
    let before = receiver.requests().len();
    measure(&gatherer, 2 * span, Case::Pushing);
    let requests = &receiver.requests()[before..];
    let megabytes = requests.iter().map(|request| request.body.len()).sum::<usize>() as f64 / 1e6;
    println!(
        "\n{scrapes}\nPushed in {:?}: {} requests, {megabytes:.1} MB",
        2 * span,
        requests.len()
    );
    println!("Files touched in the output folder: {}", if is_touched { "some" } else { "none" });
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Case {
    Alone,
    Viewed,
    Pushing,
}

/// Returns rank 0's `run`, once all other ranks report to it. They end with it.
fn start_job(output: &Path, flags: &[&str], messages: &[String; 2]) -> Daemon {
    let gatherer = start_rank_0(output.parent().unwrap(), output, flags);
    let invitation = support::wait_for("the invitation", || {
        serde_json::from_slice(&std::fs::read(output.join(".job-1.0.invitation")).ok()?).ok()
    });
    let messages = messages.clone();
    std::thread::spawn(move || simulate(&invitation, &messages));
    support::wait_until("every rank", || {
        gatherer.get("/api/v1/jobs").json()["jobs"][0]["ranks_seen"] == RANKS - 1
    });
    gatherer
}

fn start_rank_0(folder: &Path, output: &Path, flags: &[&str]) -> Daemon {
    let binary = std::env::var("FXTAIL").unwrap_or(support::FXTAIL.to_string());
    let mut command = support::clean_command(binary);
    command.args(["run", "--listen", "127.0.0.1:0", "--output"]).arg(output).env("TMPDIR", folder);
    command.envs([("SLURM_JOB_ID", "1"), ("SLURM_STEP_ID", "0"), ("SLURM_PROCID", "0")]);
    command.env("SLURM_STEP_NUM_NODES", "1").env("SLURM_STEP_NUM_TASKS", RANKS.to_string());
    Daemon::start(command.args(flags).args(["--", "sleep", "600"]))
}

/// A running rank's report and entry, with words in place of what differs from one to the next.
fn recorded_report(folder: &Path) -> [String; 2] {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let daemon = Daemon::watch(&recording.traces[0], &folder.join("template"));
    let ended = |message: &Value| message["traces"][0]["status"] == "finished";
    let mut entry = daemon.websocket().wait_for("the recording", ended)["traces"][0].take();
    let workers = entry["worker_details"].as_array().unwrap().iter().cycle().take(WORKERS);
    let workers = workers.cloned().enumerate().map(|(id, mut worker)| {
        worker["id"] = id.into();
        worker["name"] = format!("CPU{id}").into();
        worker
    });
    let changes = json!({
        "id": "20260101T000000Z-node-4711-1a2b3c4d5e6f-<RANK>", "job": "1.0", "status": "running",
        "phase": "running", "live": true, "caught_up": true, "known_until": "<KNOWN>",
        "rank": "<RANK>", "ranks": RANKS, "recent_tasks": [], "ending": null,
        "worker_details": workers.collect::<Vec<_>>(),
    });
    entry.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let changed = json!([{"outline": outline_of(&entry), "has_entry": "<ENTRY>"}]);
    let period = PERIOD.as_secs_f64();
    let report = json!({"report": {
        "time": "<NOW>", "period_seconds": period, "changed": changed, "withdrawn": [],
    }});
    [report.to_string(), entry.to_string()]
}

/// As in src/api/outline.rs.
fn outline_of(entry: &Value) -> Value {
    let keys = "id host pid first_time program user owner hpc_job job launch labels exit command_exit \
        awaits_command is_stopped is_lost stacks time_limit status start_time known_until stale_at \
        stalled caught_up backlog_bytes rank ranks phase elapsed_seconds last_task_seconds submitted \
        running tasks_executed account diagnoses remaining_seconds forecast pace kinds severity \
        headline ending strip";
    let pair = |key| Some((key, entry.get(key)?.clone()));
    let mut outline: Value = keys.split(' ').filter_map(pair).collect();
    let times = |task: &Value| {
        json!(["name", "kind", "timed", "seconds", "max_seconds"].map(|key| &task[key]))
    };
    outline["task_times"] = entry["task_details"].as_array().unwrap().iter().map(times).collect();
    outline
}

fn simulate(invitation: &Value, messages: &[String; 2]) {
    let mut roots = rustls::RootCertStore::empty();
    let certificate = invitation["certificate"].as_str().unwrap();
    roots.add(CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()).unwrap();
    #[allow(deprecated, reason = "the provider that the server uses")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ClientConfig::builder_with_provider(provider.into());
    let config = config.with_safe_default_protocol_versions().unwrap();
    let tls =
        TlsConnector::from(Arc::new(config.with_root_certificates(roots).with_no_client_auth()));

    let tls = &tls;
    let began = tokio::time::Instant::now();
    let rank = async |rank: u32| -> std::io::Result<()> {
        let [report, entry] = messages.each_ref().map(|message| {
            message.replace("\"<RANK>\"", "<RANK>").replace("<RANK>", &rank.to_string())
        });
        tokio::time::sleep(PERIOD * rank / RANKS).await;
        let stream =
            tokio::net::TcpStream::connect(format!("127.0.0.1:{}", invitation["port"])).await?;
        stream.set_nodelay(true)?;
        let mut stream = tls.connect("fxtail-job".try_into().unwrap(), stream).await?;
        stream.write_all(&framed(&invitation["secret"].to_string())).await?;
        stream.flush().await?;
        let beats = began.elapsed().div_duration_f64(BEAT) as u32 + 1;
        let mut ticks = tokio::time::interval_at(began + BEAT * beats, PERIOD);
        for count in 0.. {
            ticks.tick().await;
            let has_entry = count == 0 || (count + rank).is_multiple_of(REPORTS_FOR_EACH_ENTRY);
            let known = (now() - DECODING_DELAY_SECONDS).to_string();
            let dated = |text: &str| text.replacen("\"<KNOWN>\"", &known, 1);
            let report = report.replacen("\"<ENTRY>\"", &has_entry.to_string(), 1);
            let mut frames = framed(&dated(&report).replacen("\"<NOW>\"", &now().to_string(), 1));
            if has_entry {
                frames.extend(framed(&dated(&entry)));
            }
            stream.write_all(&frames).await?;
            stream.flush().await?;
        }
        Ok(())
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(futures_util::future::join_all((1..RANKS).map(rank)));
}

fn framed(message: &str) -> Vec<u8> {
    [&(message.len() as u32).to_be_bytes(), message.as_bytes()].concat()
}

fn measure(gatherer: &Daemon, span: Duration, case: Case) {
    let used_before = usage(gatherer.pid()).0;
    let began = Instant::now();
    let mut ages = Vec::new();
    if case == Case::Viewed {
        let mut socket = gatherer.websocket();
        let mut oldest = None;
        while began.elapsed() < span {
            let message = socket.0.read().unwrap();
            // The page is at its oldest just before it gets news.
            ages.extend(oldest.map(|known: f64| now() - known));
            let update: Update = serde_json::from_str(message.to_text().unwrap()).unwrap();
            if let Some(job) = update.jobs.first() {
                assert_eq!(job.ranks_seen, RANKS - 1);
                oldest = job.rank_figures.iter().map(|rank| rank.known_until).reduce(f64::min);
            }
        }
    } else {
        std::thread::sleep(span);
    }
    let (used, peak_bytes) = usage(gatherer.pid());
    let share = (used - used_before) / began.elapsed().as_secs_f64();
    ages.sort_by(f64::total_cmp);
    let [median, worst] = [ages.get(ages.len() / 2), ages.last()]
        .map(|age| age.map_or("-".to_owned(), |age| format!("{age:.2} s")));
    println!(
        "| {case:?} | {:.1}% | {} MB | {median} | {worst} |",
        100.0 * share,
        peak_bytes / 1_000_000
    );
}

fn time_scrapes(gatherer: &Daemon) -> String {
    let timed = |_| {
        let began = Instant::now();
        let lines = gatherer.get("/metrics").body.lines().count();
        (began.elapsed(), lines)
    };
    let mut scrapes: Vec<_> = (0..5).map(timed).collect();
    scrapes.sort();
    let (median, lines) = scrapes[2];
    let megabytes = usage(gatherer.pid()).1 / 1_000_000;
    format!("A scrape has {lines} lines and takes {median:.2?}; the peak is then {megabytes} MB.")
}

/// The processor seconds and the peak memory of a process and all its descendants.
fn usage(pid: u32) -> (f64, u64) {
    let read = |name: &str| std::fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap();
    let stat = read("stat");
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    let mut seconds = ticks.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum();
    let status = read("status");
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    let mut bytes = 1024 * peak.parse::<u64>().unwrap();
    for child in read(&format!("task/{pid}/children")).split_whitespace() {
        let (more_seconds, more_bytes) = usage(child.parse().unwrap());
        seconds += more_seconds;
        bytes += more_bytes;
    }
    (seconds, bytes)
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}
