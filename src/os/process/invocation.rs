//! How a program was started, as far as that tells one of its runs from another.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// As JSON, the command and the variables take at most this much, so that a tail file holds them.
const MAX_BYTES: usize = 2000;
/// The variables may take this much of it, or more where the command leaves more.
const VARIABLES_BYTES: usize = 1200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct Invocation {
    /// The program's whole name, without its folder.
    pub program: String,
    pub command: Vec<String>,
    /// The STARPU_* variables. The rest of an environment may hold secrets, and is never kept.
    pub variables: BTreeMap<String, String>,
    /// The last words of the command, or the longest variables, did not fit.
    pub is_cut: bool,
}

impl Invocation {
    pub fn new(
        program: String,
        command: impl IntoIterator<Item = String>,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Invocation {
        let mut command: Vec<_> = command.into_iter().collect();
        let is_starpus = |(name, _): &(String, String)| name.starts_with("STARPU_");
        let mut variables: Vec<_> = environment.into_iter().filter(is_starpus).collect();
        variables.sort_by_cached_key(|variable| (json_bytes(variable), variable.clone()));

        let given = command.len() + variables.len();
        let command_leaves = MAX_BYTES.saturating_sub(json_bytes(&command));
        let used = keep_within(&mut variables, command_leaves.max(VARIABLES_BYTES));
        keep_within(&mut command, MAX_BYTES - used);
        let is_cut = command.len() + variables.len() < given;
        Invocation { program, command, variables: variables.into_iter().collect(), is_cut }
    }

    /// Without those that `run` sets anew for each job.
    pub fn chosen_variables(&self) -> BTreeMap<String, String> {
        let mut chosen = self.variables.clone();
        chosen.retain(|name, _| {
            !["STARPU_FXT_PREFIX", "STARPU_FXT_SUFFIX", "STARPU_FXT_TRACE"].contains(&&**name)
        });
        chosen
    }
}

/// Keeps the first items that fit, and returns their bytes.
fn keep_within<T: Serialize>(items: &mut Vec<T>, most_bytes: usize) -> usize {
    let mut used = 0;
    for (index, bytes) in items.iter().map(json_bytes).enumerate() {
        if used + bytes > most_bytes {
            items.truncate(index);
            break;
        }
        used += bytes;
    }
    used
}

/// With the comma that follows it.
fn json_bytes(item: &impl Serialize) -> usize {
    serde_json::to_vec(item).map_or(0, |json| json.len()) + 1
}
