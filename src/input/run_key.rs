//! What tells one run from another.

use serde::{Deserialize, Serialize};

use super::tail;

/// What tells one run from another. Its path and its rank can change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunKey {
    pub host: String,
    pub pid: u32,
    /// The time of the first record, on the recorder's clock.
    pub first_time: u64,
}

impl RunKey {
    pub fn tail_name(&self) -> String {
        tail::name_of(&self.host, self.pid, self.first_time)
    }
}
