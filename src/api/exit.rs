//! How a process ended. A trace does not tell; the `fxtail run` that started it does.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct Exit {
    /// The exit status, unless a signal killed the process.
    pub code: Option<i32>,
    /// The signal that killed it, such as "SIGSEGV".
    pub signal: Option<String>,
    /// The signal by which a user, a launcher or a batch system had told it to end.
    pub requested_by: Option<String>,
    /// It was the first of its job's processes to fail without having been told to end.
    pub is_first_failure: bool,
}

impl Exit {
    pub fn is_failure(&self) -> bool {
        self.code != Some(0)
    }

    /// "died of SIGSEGV", or "exited with status 3".
    pub fn clause(&self) -> String {
        match (&self.signal, self.code) {
            (Some(signal), _) => format!("died of {signal}"),
            (None, Some(code)) => format!("exited with status {code}"),
            (None, None) => "ended".to_owned(),
        }
    }
}
