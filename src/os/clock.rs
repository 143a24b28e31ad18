//! The machine's clocks. Only the monotonic one may measure a span: the wall clock can step.

use std::time::{Duration, SystemTime};

use nix::time::{ClockId, clock_gettime};

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).map(Duration::from).unwrap_or_default()
}

/// Nanoseconds on the clock that dates FxT's records.
pub fn monotonic_now() -> u64 {
    read(ClockId::CLOCK_MONOTONIC).as_nanos() as u64
}

/// The wall clock, in seconds since 1970.
pub fn unix_now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// The time since the host started, including any time for which it was suspended.
pub fn since_boot() -> Duration {
    read(ClockId::CLOCK_BOOTTIME)
}

/// The processor time that the calling thread has used.
pub fn thread_cpu_time() -> Duration {
    read(ClockId::CLOCK_THREAD_CPUTIME_ID)
}
