//! Puts the root of a stall into words.

use super::rule::Evidence;
use super::threads::Application;
use super::{Scope, WaitKind, WaitsFor};
use crate::model::Model;
use crate::model::graph::{Root, Waiter, quoted};
use crate::model::vocabulary::WorkerState;

/// A ring may be as long as the graph, so only its start is listed.
const LISTED_WAITERS: usize = 8;

pub(super) struct Cause {
    /// What follows "No task has run for a minute, and 10 are pending".
    pub clause: String,
    pub advice: &'static str,
    pub root: WaitsFor,
}

impl Cause {
    fn new(kind: WaitKind, clause: impl Into<String>, advice: &'static str) -> Cause {
        Cause { clause: clause.into(), advice, root: WaitsFor { kind, ..WaitsFor::default() } }
    }
}

pub(super) fn explain(evidence: &Evidence, pending: u64, application: Application) -> Cause {
    let model = evidence.model;
    let graph = &evidence.diagnoser.graph;
    let mut cause = if fetching(model) > 0 {
        Cause::new(
            WaitKind::Unknown,
            ": workers wait for their input",
            "Check the disk or the device that holds the data, and that a task's data fit in memory.",
        )
    } else if model.is_halted() && pending > 0 {
        let (clause, advice) = match model.threads.throttled > 0 {
            true => (
                ": the application has called starpu_pause, and StarPU holds its next submission \
                 back until tasks have ended",
                "Call starpu_resume before submitting, or raise STARPU_LIMIT_MAX_SUBMITTED_TASKS.",
            ),
            false => (
                ": the application has called starpu_pause, and not starpu_resume",
                "Call starpu_resume before waiting for tasks.",
            ),
        };
        Cause::new(WaitKind::Pause, clause, advice)
    } else if model.queue.ready > 0 {
        Cause::new(
            WaitKind::Unknown,
            ", some of them ready",
            "Look for tasks that no worker of their context can run.",
        )
    } else if let Some(root) = graph.root(model) {
        let mut cause = explain_root(evidence, root);
        if pending > 0 {
            cause.clause.insert_str(0, ", none of them ready");
        }
        cause
    } else {
        without_root(evidence, pending, application)
    };
    if application == Application::Working {
        cause.clause.push_str("; the application still computes or writes");
    }
    cause.root.last_heard_from = model.last_heard_from();
    if let Some((name, source)) = graph.last_task() {
        let place = source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
        cause.clause.push_str(&format!("; the last task was {}{place}", quoted(model.name(name))));
        cause.root.task = Some(model.name(name).to_string());
        cause.root.source = source;
    }
    cause
}

fn without_root(evidence: &Evidence, pending: u64, application: Application) -> Cause {
    let is_over = evidence.scope == Scope::WholeRun;
    let (clause, advice) = match application {
        _ if pending > 0 && evidence.model.rank().is_some() => (
            ", perhaps held up by another rank",
            "Look for a rank that is stuck or dead, and for a receive that no rank sends to.",
        ),
        _ if pending > 0 => (
            ", none of them ready",
            "Look for data that are acquired and never released, a tag that is never notified, or a \
             dependency on a task that was never submitted.",
        ),
        Application::Blocked => (
            ": every thread of the application is blocked",
            match is_over {
                true => "Look for a lock or a wait that the application reaches after that task.",
                false => "Look at the stacks of its threads, which `fxtail run` takes.",
            },
        ),
        _ => (
            "",
            "Look at what the application does after that task. If that phase is meant to be so \
             long, raise working_after.",
        ),
    };
    Cause::new(WaitKind::Unknown, clause, advice)
}

fn explain_root(evidence: &Evidence, root: Root) -> Cause {
    let model = evidence.model;
    let (mut cause, waiters) = match root {
        Root::Tag { tag, awaited_by } => {
            let forgetful = evidence.diagnoser.graph.has_forgotten_tags();
            let task = if forgetful { "recent task" } else { "task" };
            let cause = Cause::new(
                WaitKind::Tag,
                format!(": tag {awaited_by:#x} waits for tag {tag:#x}, which no {task} carries"),
                "Submit a task with each tag that is awaited, or correct the call of \
                 starpu_tag_declare_deps.",
            );
            (cause, vec![Waiter::Tag(tag), Waiter::Tag(awaited_by)])
        }
        Root::Cycle(mut ring) => {
            let more = if ring.len() > LISTED_WAITERS { ", …" } else { "" };
            ring.truncate(LISTED_WAITERS);
            let names = ring.iter().map(|waiter| match waiter {
                Waiter::Job(job) => format!("job {job}"),
                Waiter::Tag(tag) => format!("tag {tag:#x}"),
            });
            let names = names.collect::<Vec<_>>().join(", ");
            let cause = Cause::new(
                WaitKind::Cycle,
                format!(
                    ": dependencies form a cycle, in which each waits for the next ({names}{more})"
                ),
                "Take one of those dependencies out. Tasks that use the same data depend on one \
                 another in the order of their submission.",
            );
            (cause, ring)
        }
        Root::Data { job, handle } => {
            let name = handle.and_then(|handle| model.handle(handle)?.name.clone());
            let data =
                name.as_ref().map_or("data".into(), |name| format!("the data {}", quoted(name)));
            let mut cause = Cause::new(
                WaitKind::Data,
                format!(": the application has acquired {data} and not released them"),
                "Call starpu_data_release before acquiring them again or waiting for tasks that use them.",
            );
            cause.root.data = name.map(|name| name.to_string());
            (cause, vec![Waiter::Job(job)])
        }
        Root::Message { job } => {
            let heard = match model.last_heard_from() {
                Some(peer) => format!("it last heard from rank {peer}"),
                None => "it has received none".into(),
            };
            let cause = Cause::new(
                WaitKind::Message,
                format!(": it waits for an MPI message, and {heard}"),
                "Look for a receive that no rank sends to, for tags that differ between a send and \
                 its receive, and for a rank that is stuck or dead.",
            );
            (cause, vec![Waiter::Job(job)])
        }
        Root::Unsubmitted { job } => {
            let cause = Cause::new(
                WaitKind::Unknown,
                format!(": they depend on job {job}, which was never submitted"),
                "Submit every task that others depend on.",
            );
            (cause, vec![Waiter::Job(job)])
        }
    };
    for waiter in waiters {
        match waiter {
            Waiter::Job(job) => cause.root.jobs.push(job),
            Waiter::Tag(tag) => cause.root.tags.push(format!("{tag:#x}")),
        }
    }
    cause
}

pub(super) fn fetching(model: &Model) -> u64 {
    model.workers().iter().filter(|worker| worker.state == WorkerState::Fetching).count() as u64
}
