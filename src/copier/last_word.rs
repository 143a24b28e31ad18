//! How a process that has recorded came to its end: its status, and the note that the preloaded
//! library leaves at a crash. docs/developers/preload.md has the note's format.

use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::modules::Module;
use super::stacks::Names;
use crate::api::exit::{Exit, Fault, signal_name};
use crate::job::testimony::RunOfProcess;
use crate::model::diagnosis::Frame;
use crate::os::clock;
use crate::os::executor::{Executor, Task};
use crate::os::process::{Account, ExitWatch};
use crate::os::safe_path::SafePath;

const MOST_NOTE_BYTES: u64 = 4 << 20;

/// The latest run of a process, which may have ended long before the process does.
#[derive(Clone)]
pub struct LastRun {
    pub run: RunOfProcess,
    /// That of its tail file.
    pub folder: PathBuf,
    pub account: Account,
}

/// An exit whose faulting stack is still being named. That can take seconds, or stall.
pub struct PendingFault {
    pub run: RunOfProcess,
    task: Task<Exit>,
}

impl LastRun {
    /// For a process that is gone.
    pub fn exit(self, watch: &ExitWatch, namer: &Arc<Executor>) -> (Exit, Option<PendingFault>) {
        let mut exit = watch.status().map(Exit::of).unwrap_or_default();
        exit.time = Some(clock::unix_now());
        let note = self.account.acting(|| self.take_note()).ok().flatten();
        // A program may handle its fault, and go on.
        let note = note.as_deref().and_then(parse).filter(|_| exit.code != Some(0));
        let Some(Note { signal, worker, addresses, maps }) = note else { return (exit, None) };
        if !exit.is_known() {
            exit.signal = Some(signal_name(signal));
        }
        exit.fault = Some(Fault { worker, frames: Vec::new() });
        let (run, unnamed) = (self.run, exit.clone());
        let task = namer.start(run, move || {
            let frames = self.account.acting(|| faulting_frames(&addresses, &maps));
            Exit { fault: Some(Fault { worker, frames: frames.unwrap_or_default() }), ..unnamed }
        });
        (exit, Some(PendingFault { run, task }))
    }

    fn take_note(&self) -> Option<Vec<u8>> {
        let name = format!(".fxtail-fault-{}", self.run.1);
        let place = SafePath::named(self.folder.clone()).child(name.as_ref());
        let file = place.open().ok()?;
        file.metadata().ok().filter(|found| found.uid() == self.account.uid)?;
        let _ = fs::remove_file(place.path());
        let mut note = Vec::new();
        file.take(MOST_NOTE_BYTES).read_to_end(&mut note).ok()?;
        Some(note)
    }
}

impl PendingFault {
    pub fn is_over(&self) -> bool {
        self.task.is_over()
    }

    pub fn exit(&self, patience: Duration) -> Option<Exit> {
        self.task.wait(patience)
    }
}

struct Note {
    signal: i32,
    worker: Option<u32>,
    addresses: Vec<u64>,
    maps: Vec<u8>,
}

fn parse(note: &[u8]) -> Option<Note> {
    let (line, maps) = note.split_at(memchr::memchr(b'\n', note)?);
    let numbers = str::from_utf8(line).ok()?.split(' ').map(|word| word.parse::<u64>().ok());
    let [signal, worker, addresses @ ..] = &numbers.collect::<Option<Vec<_>>>()?[..] else {
        return None;
    };
    Some(Note {
        signal: i32::try_from(*signal).ok()?,
        worker: u32::try_from(*worker).ok()?.checked_sub(1),
        addresses: addresses.to_vec(),
        maps: maps.to_vec(),
    })
}

/// The stack begins in the library, in StarPU's signal handler, and with the return from that.
fn faulting_frames(addresses: &[u64], maps: &[u8]) -> Vec<Frame> {
    let modules = Module::all_in(maps);
    let is_in_handler = |address: &&u64| {
        modules.iter().any(|it| it.holds(**address) && it.is_among(&["fxtail-", "libstarpu"]))
    };
    let own = addresses.iter().skip_while(is_in_handler).skip(1);
    // All but the first are where calls return to, which may be on the next line.
    let within_calls: Vec<_> =
        own.enumerate().map(|(at, it)| it.saturating_sub(u64::from(at > 0))).collect();
    Names::default().frames(&within_calls, &modules, &|module| module.path.into())
}
