//! Gives each process, and each start of StarPU, a trace of its own.
//!
//! StarPU gives all of a user's programs one name. A process *holds* a name from its first start to
//! its exit, by a socket in the abstract namespace: that takes no file, and ends with the process.
//! The first to come holds the usual name, and moves a finished trace from there to `NAME.1`, `NAME.2`
//! and so on. One that finds the name held writes to such a name itself.

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::{AtomicBool, Ordering};

use crate::real::{self, Real};
use crate::text::{Text, contains};
use crate::{c, folder, last_flush};

const NOWHERE: &[u8] = b"/dev/null";
const MOST_NAMES: u64 = 1_000_000;
const RANK_VARIABLES: [&CStr; 7] = [
    c"OMPI_COMM_WORLD_RANK",
    c"PMIX_RANK",
    c"PMI_RANK",
    c"PMI_ID",
    c"PALS_RANKID",
    c"FLUX_TASK_RANK",
    c"SLURM_PROCID",
];
const AF_UNIX: u16 = 1;
const STREAM_CLOSED_ON_EXEC: c_int = 1 | 0o2_000_000;

static SET_FILENAME: Real<extern "C" fn(*const c_char)> = Real::new(c"fut_set_filename");

struct Naming {
    /// A forked child must find a name of its own.
    pid: c_int,
    /// What StarPU has asked for, and what FxT has been given.
    wanted: Text,
    given: Text,
    _hold: Option<Hold>,
}

static IS_LOCKED: AtomicBool = AtomicBool::new(false);
static mut NAMING: Naming = Naming { pid: 0, wanted: Text::EMPTY, given: Text::EMPTY, _hold: None };

/// StarPU calls this at each start, and again when an MPI process has learnt its rank.
#[unsafe(no_mangle)]
extern "C" fn fut_set_filename(path: *const c_char) {
    let Some(real) = SET_FILENAME.get() else { return };
    // SAFETY: FxT takes a C string.
    let wanted = unsafe { CStr::from_ptr(path) }.to_bytes();
    // Other libraries use FxT too.
    if folder::prefix()
        .map_or(!wanted.starts_with(b"/tmp/"), |it| !wanted.starts_with(it.to_bytes()))
        || !wanted.last().is_some_and(u8::is_ascii_digit)
        || real::variable(c"_starpu_fxt_started").is_null() && !contains(wanted, b"prof_file_")
    {
        return real(path);
    }
    while IS_LOCKED.swap(true, Ordering::Acquire) {}
    let naming = &raw mut NAMING;
    // SAFETY: The lock is held.
    unsafe { (*naming).set(Text::of(wanted), real) };
    IS_LOCKED.store(false, Ordering::Release);
}

impl Naming {
    fn set(&mut self, mut wanted: Text, tell_fxt: extern "C" fn(*const c_char)) {
        let is_start = !last_flush::is_due();
        let has_written_before = last_flush::has_happened();
        if is_start {
            last_flush::expect();
            wanted = with_launchers_rank(wanted);
        }
        if self.pid == c::getpid() && self.wanted == wanted {
            if is_start && self.given.bytes() != NOWHERE {
                set_aside(&self.given, &wanted);
            }
            return;
        }
        let (name, hold) = choose(&wanted);
        if name.bytes() == NOWHERE && self.given == name {
            return;
        }
        // Once FxT has written a file, it renames that, whichever start it was of.
        let is_this_starts = !is_start && c::is(self.given.c(), c::EXISTS);
        if is_this_starts && (name.bytes() == NOWHERE || self.given.bytes() == NOWHERE) {
            return;
        } else if has_written_before && !is_this_starts {
            if name.bytes() == NOWHERE || self.given.bytes() == NOWHERE {
                return;
            }
            let is_stand_in = create(&self.given);
            tell_fxt(name.c().as_ptr());
            if is_stand_in {
                c::remove_file(name.c());
            } else {
                c::move_file(name.c(), self.given.c());
            }
        } else {
            tell_fxt(name.c().as_ptr());
        }
        *self = Naming { pid: c::getpid(), wanted, given: name, _hold: hold };
    }
}

/// All ranks ask for rank 0's name at first. They must leave that to rank 0.
fn with_launchers_rank(wanted: Text) -> Text {
    let rank = RANK_VARIABLES.into_iter().find_map(c::number);
    match (wanted.bytes().strip_suffix(b"_0"), rank) {
        (Some(start), Some(rank)) if real::has_starpu_mpi() => {
            Text::of(start).and(b"_").and_number(rank)
        }
        _ => wanted,
    }
}

fn choose(wanted: &Text) -> (Text, Option<Hold>) {
    if !folder::check(&wanted.folder_and_name().0) {
        return (Text::of(NOWHERE), None);
    }
    if let Some(hold) = Hold::take(wanted)
        && (is_from_before_the_job(wanted) || set_aside(wanted, wanted))
    {
        return (wanted.clone(), Some(hold));
    }
    // StarPU's own conversion opens the trace by its usual name.
    let may_differ = c::number(c"STARPU_GENERATE_TRACE") != Some(1);
    match may_differ.then(|| free_name(wanted)).flatten() {
        Some((name, hold)) => (name, Some(hold)),
        None => (wanted.clone(), None),
    }
}

/// Returns whether the path is free now.
fn set_aside(path: &Text, usual: &Text) -> bool {
    !c::is(path.c(), c::EXISTS)
        || free_name(usual).is_some_and(|(name, _hold)| c::move_file(path.c(), name.c()))
}

fn free_name(usual: &Text) -> Option<(Text, Hold)> {
    (1..MOST_NAMES).find_map(|number| {
        let name = usual.clone().and(b".").and_number(number);
        let is_free = || !c::is(name.c(), c::EXISTS);
        // Its holder may write it and exit between the first two steps.
        let hold = is_free().then(|| Hold::take(&name)).flatten().filter(|_| is_free())?;
        Some((name, hold))
    })
}

/// A trace that an earlier job has left is overwritten, as it is without this library.
fn is_from_before_the_job(path: &Text) -> bool {
    /// In an FxT header: how many processors there are. A word for each, two pids and the time of
    /// the start follow.
    const PROCESSORS_AT: usize = 40;
    let mut header = [0; 4096];
    // SAFETY: It reads the path, and no more bytes than fit.
    unsafe {
        let file = c::open(path.c().as_ptr(), 0);
        c::read(file, header.as_mut_ptr(), header.len());
        c::close(file);
    }
    let started = || {
        let processors = u32::from_ne_bytes(*header.get(PROCESSORS_AT..)?.first_chunk()?) as usize;
        let time = header.get(PROCESSORS_AT + 4 + 4 * processors + 8..)?.first_chunk()?;
        Some(1..c::number(c"FXTAIL_RUN_START")?)
            .map(|before| before.contains(&u64::from_ne_bytes(*time)))
    };
    started() == Some(true) && c::is(path.c(), c::WRITABLE)
}

/// Returns whether there was no such file.
fn create(path: &Text) -> bool {
    // SAFETY: It only reads the path.
    c::close(unsafe { c::open(path.c().as_ptr(), c::CREATE_NEW, 0o600) }) == 0
}

/// A bound socket, which nobody can connect to.
struct Hold(c_int);

impl Hold {
    /// `None` if another process holds the path. Where sockets are forbidden, nobody does.
    fn take(path: &Text) -> Option<Hold> {
        let (folder, name) = path.folder_and_name();
        let mut real_folder = [0; 4096];
        // SAFETY: The buffer has the PATH_MAX bytes that it may write.
        unsafe { c::realpath(folder.c().as_ptr(), real_folder.as_mut_ptr()) };
        let bytes = real_folder.iter().take_while(|&&byte| byte != 0).chain(name);
        // FNV-1a, since a socket's name is shorter than a path.
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        let mut address = c::UnixAddress { family: AF_UNIX, name: [0; 108] };
        let name = Text::of(b"fxtail-trace-").and_number(hash);
        for (place, &byte) in address.name.iter_mut().skip(1).zip(name.bytes()) {
            *place = byte;
        }
        let hold = Hold(c::socket(AF_UNIX.into(), STREAM_CLOSED_ON_EXEC, 0));
        // SAFETY: The length is the address's own.
        let is_bound = unsafe { c::bind(hold.0, &address, size_of_val(&address) as u32) } == 0;
        (is_bound || c::errno() != c::EADDRINUSE).then_some(hold)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        c::close(self.0);
    }
}
