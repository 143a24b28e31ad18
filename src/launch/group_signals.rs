//! Tells a signal that was sent to us alone from one that our whole group got, the job included.
//!
//! A signal does not say which it is. So an idle child stays in the group, with the signals
//! blocked as ours are: one that is pending there was sent to all.

use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;

use crate::os::process::Status;

pub struct GroupSignals {
    /// It ends when this is dropped, which closes its input. The front reaps it.
    idle_child: Option<Child>,
    /// Signals that an earlier child had, and that nobody has asked for yet.
    unclaimed: u64,
}

impl GroupSignals {
    pub fn start() -> GroupSignals {
        GroupSignals { idle_child: spawn(), unclaimed: 0 }
    }

    /// Says yes once for each time that the signal came.
    pub fn has_received(&mut self, signal: Signal) -> bool {
        if let Some(pending @ 1..) = self.idle_child.as_ref().and_then(pending_signals) {
            // Only the process itself could clear them.
            self.idle_child = spawn();
            self.unclaimed |= pending;
        }
        let bit = 1 << (signal as u32 - 1);
        let received = self.unclaimed & bit != 0;
        self.unclaimed &= !bit;
        received
    }
}

/// `cat` ends by itself when we do, and a signal for every `fxtail` does not reach it.
fn spawn() -> Option<Child> {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

fn pending_signals(child: &Child) -> Option<u64> {
    Status::of(child.id()).ok()?.signals("ShdPnd")
}
