//! Reads a /ws message, also from a newer fxtail. Every text in it is made printable
//! here, as it comes in.

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::api::entry::RunEntry;
use crate::api::message::{PROTOCOL_VERSION, Update, UpdateKind};
use crate::text::printable;

const NOT_OURS: &str = "its messages are not fxtail's";

/// `None` for a message of a type that came after this version.
pub fn parse(json: &str) -> anyhow::Result<Option<Update>> {
    let mut message: Value = serde_json::from_str(json).context(NOT_OURS)?;
    ensure!(message["type"].is_string(), NOT_OURS);
    if UpdateKind::deserialize(&message["type"]).is_err() {
        return Ok(None);
    }
    let version = message["version"].as_u64().context(NOT_OURS)?;
    ensure!(
        version <= PROTOCOL_VERSION.into(),
        "its messages have version {version}; use a newer fxtail"
    );
    make_printable(&mut message);
    // `top` groups the runs itself, because a job's ranks may come from several daemons.
    let update: Update<Map<String, Value>, serde::de::IgnoredAny> =
        serde_json::from_value(message).context(NOT_OURS)?;
    let Update { kind, version, time, hints, hidden_jobs, order, traces, .. } = update;
    ensure!(
        traces.iter().all(|keys| keys.contains_key("job")),
        "it is an fxtail from before 0.2.0"
    );
    let traces = traces.into_iter().map(read_entry).collect();
    let (unreadable, sweep, jobs) = (Vec::new(), None, None);
    Ok(Some(Update {
        kind,
        version,
        time,
        hints,
        unreadable,
        sweep,
        hidden_jobs,
        order,
        jobs,
        traces,
    }))
}

fn read_entry(keys: Map<String, Value>) -> RunEntry {
    RunEntry::deserialize(&keys).unwrap_or_else(|_| read_usable_keys(keys))
}

/// A newer daemon may use words that this version does not know. Only their keys are then lost.
fn read_usable_keys(keys: Map<String, Value>) -> RunEntry {
    let Ok(Value::Object(mut usable)) = serde_json::to_value(RunEntry::default()) else {
        return RunEntry::default();
    };
    for (key, value) in keys {
        let mut tried = usable.clone();
        tried.insert(key, value);
        if RunEntry::deserialize(&tried).is_ok() {
            usable = tried;
        }
    }
    RunEntry::deserialize(&usable).unwrap_or_default()
}

fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let std::borrow::Cow::Owned(escaped) = printable(text) {
                *text = escaped;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(members) => members.values_mut().for_each(make_printable),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
