//! `top --once`: the jobs as text, and an exit status for scripts.

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Instant;

use super::node::ShownNode;
use super::shown::jobs;
use super::{Client, NodeAddress, view};
use crate::api::severity::Severity;

/// 1 is any failure, and 2 a wrong command line.
const EXIT_STUCK: u8 = 3;
const WIDTH_WITHOUT_TERMINAL: usize = 120;

/// `saved` has the runs that were read from files.
pub fn print_once(
    targets: &[NodeAddress],
    client: &Client,
    saved: Option<ShownNode>,
) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let questions = targets.iter().map(|target| ask(target, client));
    let mut nodes = runtime.block_on(futures_util::future::join_all(questions));
    nodes.extend(saved);
    // A name look-up may still hang.
    runtime.shutdown_background();

    match std::io::stdout().write_all(report(&nodes).as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => return Err(error.into()),
        _ => {}
    }
    let mut status = ExitCode::SUCCESS;
    for node in &nodes {
        let unjudged = (!node.is_complete()).then_some("it is still reading its traces");
        if let Some(problem) = node.problem().or(unjudged) {
            let _ = writeln!(std::io::stderr(), "fxtail: {}: {problem}", node.label);
            status = ExitCode::FAILURE;
        }
    }
    let stuck = jobs(&nodes).iter().any(|shown| shown.job.severity == Severity::Critical);
    Ok(if stuck { EXIT_STUCK.into() } else { status })
}

/// A daemon that is still catching up gets until the timeout, since it cannot judge a job before.
async fn ask(target: &NodeAddress, client: &Client) -> ShownNode {
    let mut node = ShownNode::new(&target.label);
    let deadline = Instant::now() + client.timeout;
    let outcome = async {
        let mut socket = client.connect(target).await?;
        while !node.has_answered() || (!node.is_complete() && Instant::now() < deadline) {
            node.take(client.receive(&mut socket).await?);
        }
        anyhow::Ok(())
    };
    if let Err(error) = outcome.await {
        node.fail(&error);
    }
    node.freeze();
    node
}

fn report(nodes: &[ShownNode]) -> String {
    let terminal = std::io::stdout().is_terminal().then(ratatui::crossterm::terminal::size);
    let columns = terminal.and_then(Result::ok).map(|(columns, _)| usize::from(columns));
    let page = match columns.filter(|&columns| columns > 0) {
        Some(width) => view::TextPage { width, wraps: true },
        None => view::TextPage { width: WIDTH_WITHOUT_TERMINAL, wraps: false },
    };
    let jobs = jobs(nodes);
    let mut lines =
        if jobs.is_empty() { view::no_jobs(nodes, page) } else { view::list(&jobs, page) };
    lines.extend(view::hidden_jobs(nodes, page));
    for job in &jobs {
        lines.push("".into());
        lines.extend(view::details(job, job.first_run(), page));
    }
    lines.iter().map(|line| format!("{}\n", line.to_string().trim_end())).collect()
}
