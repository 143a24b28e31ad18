//! Signals that end a conversion, put off until its unfinished files are removed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::os::process::is_ignored;

#[derive(Clone, Default)]
pub struct Interruption {
    /// 0 until one has come.
    signal: Arc<AtomicUsize>,
}

impl Interruption {
    /// A second signal does not wait, and one that the caller has turned off, as `nohup` does, stays off.
    pub fn catch(&self) -> std::io::Result<()> {
        let came = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            if !is_ignored(signal) {
                // A terminal that closes may send its signal twice.
                if signal != SIGHUP {
                    flag::register_conditional_default(signal, came.clone())?;
                }
                flag::register(signal, came.clone())?;
                flag::register_usize(signal, self.signal.clone(), signal as usize)?;
            }
        }
        Ok(())
    }

    /// Fails once a signal has come.
    pub fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.has_come(), "interrupted; no file was changed");
        Ok(())
    }

    fn has_come(&self) -> bool {
        self.signal.load(Ordering::Relaxed) != 0
    }

    /// Ends the process by the signal, if one came: only then does a shell leave its loop.
    pub fn pass_on(&self) {
        if self.has_come() {
            let signal = self.signal.load(Ordering::Relaxed) as i32;
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
}
