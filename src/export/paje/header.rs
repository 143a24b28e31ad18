//! The definitions that open a Paje file. Readers know types and states by these names.

use std::fmt::Write;

use crate::export::buffer::Buffer;
use crate::export::style::Switches;
use crate::starpu::Activity::{self, *};
use crate::starpu::MemoryActivity;
use crate::text::printable;

/// Starts every alias of a state, so that a task's name can be its own alias, even "I" or "B".
pub(super) const ALIAS_MARK: &str = "~";

/// Number, kind and fields.
const STANDARD_EVENTS: [(u8, &str, &str); 15] = [
    (1, "DefineContainerType", "Alias Type Name"),
    (2, "DefineEventType", "Alias Type Name"),
    (3, "DefineStateType", "Alias Type Name"),
    (4, "DefineVariableType", "Alias Type Name"),
    (5, "DefineLinkType", "Alias Type StartContainerType EndContainerType Name"),
    (6, "DefineEntityValue", "Alias Type Name Color"),
    (7, "CreateContainer", "Time Alias Type Container Name"),
    (8, "DestroyContainer", "Time Name Type"),
    (9, "NewEvent", "Time Type Container Value"),
    (10, "SetState", "Time Container Type Value"),
    (11, "PushState", "Time Container Type Value"),
    (12, "PopState", "Time Container Type"),
    (13, "SetVariable", "Time Container Type Value"),
    (18, "StartLink", "Time Type Container Value StartContainer Key"),
    (19, "EndLink", "Time Type Container Value EndContainer Key"),
];

/// Number, the standard event that it extends, and further fields. StarVZ reads them by position.
const EXTENDED_EVENTS: [(u8, u8, &str); 7] = [
    (
        20,
        10,
        "Size Params Footprint Tag JobId SubmitOrder GFlop X Y Iteration Subiteration NumaNodes",
    ),
    (21, 10, "Size Params Footprint Tag JobId SubmitOrder"),
    (22, 9, "Handle Info Size Tid"),
    (23, 18, "MPITAG MPIType Priority Handle HName X Y"),
    (24, 18, "Handle HName X Y"),
    (25, 9, "CheckpointInstance CheckpointDomain"),
    (26, 10, "JobId"),
];

const TASK_FIELDS_WITH_PRIORITY: &str = "Size Params Footprint Tag JobId SubmitOrder Priority GFlop X Y Iteration Subiteration NumaNodes";

const TYPES: &str = include_str!("types.paje");

/// The states that have their long name in each type. In the others they go by their short one.
const NAMED_STATES: [(&str, &[&[Activity]]); 4] = [
    ("S", &[WORKER_STATES, SUBMISSION_STATES, MPI_SUBMISSION_STATES]),
    ("WS", &[WORKER_STATES, SUBMISSION_STATES]),
    (
        "US",
        &[
            &[Callback, Scheduling, WaitingForTask, WaitingForAll],
            SUBMISSION_STATES,
            MPI_SUBMISSION_STATES,
        ],
    ),
    ("CtS", &[&[Callback, Sleeping], SUBMISSION_STATES, MPI_STATES]),
];
#[rustfmt::skip]
const WORKER_STATES: &[Activity] = &[
    Idle, Initializing, Deinitializing, FetchingInput, PushingOutput, Callback, Overhead, ParallelSync,
    Executing, Scheduling, Sleeping, Progressing, Unpartitioning, Hypervisor,
];
const SUBMISSION_STATES: &[Activity] = &[Building, Submitting, Throttling];
const MPI_SUBMISSION_STATES: &[Activity] = &[MpiDecoding, MpiPreparing, MpiPostProcessing];
#[rustfmt::skip]
const MPI_STATES: &[Activity] = &[
    Processing, Polling, DriverRun, UserTesting, UserWaiting, SendSubmitted, ReceiveSubmitted,
    SendCompleted, ReceiveCompleted, DetachedTesting, TestingDetached, MpiTest,
];

/// The root container is created at `start`.
pub fn write(out: &mut Buffer, switches: &Switches, start: u64) {
    let mut extended = EXTENDED_EVENTS.to_vec();
    extended.retain(|event| !switches.basic_header && (event.0 != 22 || switches.memory_states));
    if switches.paje_priority && !switches.basic_header {
        extended[0].2 = TASK_FIELDS_WITH_PRIORITY;
    }
    let mut text = event_definitions(extended);
    text.push_str(TYPES);
    for (kind, groups) in NAMED_STATES {
        let named = groups.concat();
        let is_mpi = kind == "CtS";
        for activity in Activity::ALL {
            // Two activities share the alias "P"; no type has both.
            if (!is_mpi && MPI_STATES.contains(&activity)) || (is_mpi && activity == Progressing) {
                continue;
            }
            let name = if named.contains(&activity) {
                activity.long_name()
            } else {
                activity.short_name()
            };
            define_state(&mut text, activity.short_name(), kind, name, color(activity));
        }
    }
    for activity in MemoryActivity::ALL {
        define_state(
            &mut text,
            activity.short_name(),
            "MS",
            activity.long_name(),
            memory_color(activity),
        );
    }
    out.put(text).put("7\t").fine_time(start).put("\tMPIroot\tMPIP\t0\troot\n");
}

/// The lines that may come before the header.
pub fn comments(texts: &[String]) -> Buffer {
    let mut out = Buffer::default();
    for line in texts.iter().flat_map(|text| text.split('\n')) {
        out.put("# ").put(&*printable(line)).put("\n");
    }
    out
}

/// The standard events, and then these extensions of them.
pub fn event_definitions(extended: impl IntoIterator<Item = (u8, u8, &'static str)>) -> String {
    let mut text = String::new();
    for (number, kind, fields) in STANDARD_EVENTS {
        define_event(&mut text, number, kind, fields);
    }
    for (number, base, more) in extended {
        for (_, kind, fields) in STANDARD_EVENTS.iter().filter(|event| event.0 == base) {
            define_event(&mut text, number, kind, &format!("{fields} {more}"));
        }
    }
    text
}

fn define_event(text: &mut String, number: u8, kind: &str, fields: &str) {
    let _ = writeln!(text, "%EventDef\tPaje{kind}\t{number}");
    for field in fields.split(' ') {
        let field_type = match field {
            "Time" => "date",
            "Color" => "color",
            "Value" if kind == "SetVariable" => "double",
            _ => "string",
        };
        let _ = writeln!(text, "%\t{field}\t{field_type}");
    }
    text.push_str("%EndEventDef\n");
}

fn define_state(text: &mut String, alias: &str, kind: &str, name: &str, color: &str) {
    let _ = writeln!(text, "6\t{ALIAS_MARK}{alias}\t{kind}\t\"{name}\"\t\"{color}\"");
}

/// The colours that StarPU's users are used to.
fn color(activity: Activity) -> &'static str {
    match activity {
        Idle | Sleeping | WaitingForTask | WaitingForAll => "0.9 0.1 0",
        Overhead | Hypervisor | Building => "0.5 0.18 0",
        Initializing => "0 0.7 1",
        Deinitializing => "0 0.1 0.7",
        FetchingInput | SendSubmitted => "1 0.1 1",
        PushingOutput | ReceiveSubmitted => "0.1 1 1",
        Callback => "0 0.3 0.8",
        ParallelSync => "0.5 0.18 1",
        Executing => "0 0.6 0.5",
        Scheduling => "0.7 0.36 0",
        Progressing => "0.1 0.3 0.1",
        Unpartitioning => "0 0 1",
        Submitting => "0.3 0.09 0",
        Throttling => "0.8 0.6 0.6",
        MpiDecoding => "0.5 0.18 0.2",
        MpiPreparing => "0.4 0.14 0.2",
        MpiPostProcessing => "0.3 0.09 0.2",
        Processing => "0 0 0",
        Polling => "1 0.5 0",
        DriverRun => "0.1 0.1 1",
        UserTesting => "0.2 0.1 0.6",
        UserWaiting => "0.4 0.1 0.3",
        SendCompleted => "1 0.5 1",
        ReceiveCompleted => "0.5 1 1",
        DetachedTesting | TestingDetached => "0 0 0.6",
        MpiTest => "0 0 0.8",
    }
}

fn memory_color(activity: MemoryActivity) -> &'static str {
    match activity {
        MemoryActivity::Allocating => "0.4 0.1 0",
        MemoryActivity::Reusing => "0.1 0.1 0.8",
        MemoryActivity::Freeing => "0.6 0.3 0",
        MemoryActivity::WritingBack => "0 0 0.5",
        MemoryActivity::WritingBackAsync => "0 0 0.4",
        MemoryActivity::Reclaiming => "0 0.1 0.6",
        MemoryActivity::Copying => "0.3 0.5 0.1",
        MemoryActivity::CopyingAsync => "0.1 0.3 0.1",
    }
}
