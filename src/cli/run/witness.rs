//! Tells a signal that was sent to us alone from one that our whole group got, the job included.
//!
//! A signal does not say which it is. So an idle child stays in the group, with the signals
//! blocked as ours are: one that is pending there was sent to all.

use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;

use crate::os::process::Status;

pub struct Witness {
    child: Option<Child>,
    /// Signals that an earlier child had, and that nobody has asked for yet.
    unclaimed: u64,
}

impl Witness {
    pub fn start() -> Witness {
        Witness { child: spawn(), unclaimed: 0 }
    }

    /// Says yes once for each time that the signal came.
    pub fn has_received(&mut self, signal: Signal) -> bool {
        if let Some(pending @ 1..) = self.child.as_ref().and_then(pending_signals) {
            // Only the process itself could clear them.
            let earlier = std::mem::replace(self, Witness::start());
            self.unclaimed = earlier.unclaimed | pending;
        }
        let bit = 1 << (signal as u32 - 1);
        let received = self.unclaimed & bit != 0;
        self.unclaimed &= !bit;
        received
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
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
