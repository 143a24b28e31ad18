//! How long fxtail waits for a disk, a process or a peer, before it goes on without.

use std::time::Duration;

// The log

/// Whoever logs waits this long for the line to be out, so that it is not lost in a crash. After one
/// such wait has failed, nobody waits until the log has caught up.
pub const LOG_LINE: Duration = Duration::from_millis(50);
/// For the lines that still wait when the process ends.
pub const LOG_FLUSH: Duration = Duration::from_millis(200);

// The copier

/// A look waits this long for the symbols of a process's libraries, and then goes on without.
pub const LIBRARY_READ: Duration = Duration::from_millis(300);
/// After this, the library that has not been read is reported.
pub const STALLED_LIBRARY: Duration = Duration::from_secs(2);
/// A process that stays in its first flush, because it is stopped, holds the others up this long.
pub const STOPPED_FIRST_FLUSH: Duration = Duration::from_secs(5);
/// A thread that has lost its core in the middle of a record keeps the buffer from being copied.
/// A look that was asked for may be the last, so it tries again for this long.
pub const REQUESTED_LOOK_RETRY: Duration = Duration::from_millis(300);
/// For a thread to stop, which takes it a core.
pub const THREAD_STOP: Duration = Duration::from_secs(2);
/// The copier's end waits this long for the functions and lines of a crash.
pub const FAULT_NAMES: Duration = Duration::from_secs(2);
/// A process that is starting or ending looks broken for a moment, so it is reported only after this.
pub const BROKEN_PROCESS: Duration = Duration::from_millis(500);
/// The same for one that records nothing: a program may load StarPU long before it calls it.
pub const SILENT_PROCESS: Duration = Duration::from_secs(5);

// The server

/// The daemon's start and its stop each wait this long for the textfile's disk.
pub const TEXTFILE_DISK: Duration = Duration::from_secs(2);
/// A client that takes no message for this long is dropped.
pub const WEBSOCKET_SEND: Duration = Duration::from_secs(20);
/// For a rank to reach rank 0. An address that the network does not lead to may never answer.
pub const RANK_CONNECT: Duration = Duration::from_secs(3);
/// How long a rank's connection outlives its last report, for the answer to a survey.
pub const RANK_SURVEY: Duration = Duration::from_millis(400);
/// For another rank to answer a viewer, whose updates wait meanwhile.
pub const RELAYED_VIEW: Duration = Duration::from_secs(2);
/// How long the other end of a link between ranks may take to accept a message, or to greet.
pub const RANK_MESSAGE: Duration = Duration::from_secs(10);
/// Other processes report all the time, so a listing with their runs serves for this long.
pub const REMOTE_LISTING: Duration = Duration::from_millis(100);
/// A socket takes `run`'s last report at once, unless the service has stopped reading.
pub const LAST_HANDOVER: Duration = Duration::from_secs(1);
/// For the receiver's answer to one push.
pub const PUSH_REQUEST: Duration = Duration::from_secs(30);
/// Once the last state waits to be pushed, the earlier ones have this long before they give way.
pub const PUSH_BACKLOG: Duration = Duration::from_millis(500);
/// At the end, a receiver is given up when it has taken nothing for this long.
pub const LAST_PUSH_PROGRESS: Duration = Duration::from_secs(2);
/// The same for one that keeps taking some.
pub const LAST_PUSH: Duration = Duration::from_secs(10);

// `doctor`

/// For a running service to say how it sees its folders.
pub const SERVICE_EXAMINATION: Duration = Duration::from_secs(5);
/// For whatever holds the configured port to accept a connection, and again to answer.
pub const PORT_HOLDER: Duration = Duration::from_secs(2);

// The daemon

/// The daemon's start waits this long for the output folder to be made.
pub const OUTPUT_FOLDER: Duration = Duration::from_secs(2);
/// The same for the time of the last watch. An answer that comes later still counts.
pub const WATCH_MARK: Duration = Duration::from_secs(1);
/// A pool's thread is replaced once a task has kept it waiting this long.
pub const POOL_THREAD_WAITING: Duration = Duration::from_millis(100);
/// The same in the daemon's pool, if the task computes.
pub const POOL_THREAD_COMPUTING: Duration = Duration::from_secs(1);
/// When stopping, a task that has kept its thread waiting this long is left behind.
pub const DAEMON_STOP: Duration = Duration::from_secs(1);
/// When finishing, the runs are left behind if none has got any further in this long.
pub const DAEMON_FINISH: Duration = Duration::from_secs(10);
/// The longest that a run's turn waits for the output disk.
pub const OUTPUT_WRITER: Duration = Duration::from_millis(30);
/// A call to the output disk that takes this long shows that it does not answer.
pub const OUTPUT_STALL: Duration = Duration::from_secs(3);
/// Once the job has ended, an output disk that does not answer is waited for this long.
pub const LAST_OUTPUT: Duration = Duration::from_secs(8);

// `run`

/// For the trace's disk to make a folder. After that, the job starts untraced.
pub const TRACE_FOLDER: Duration = Duration::from_secs(10);
/// For the user's cache to take the preloaded library. After that, it goes to the trace folder.
pub const PRELOAD_CACHE: Duration = Duration::from_secs(2);
/// For a message before the job starts. Standard error may lie on a frozen disk, or be a full pipe.
pub const RUN_MESSAGE: Duration = Duration::from_millis(200);
/// The job's end waits this long for the `--on-hang` command, which may be taking backtraces.
pub const ON_HANG_COMMAND: Duration = Duration::from_secs(60);
/// For the stacks of all ranks at a hang. Neither `--on-hang` nor `--end-after-hang` comes before.
pub const HANG_STACKS: Duration = Duration::from_secs(10);
/// Rank 0 stays this long for the other MPI ranks' ends, so that its page can show the job's.
pub const LAST_RANKS: Duration = Duration::from_secs(2);
/// For the output folder to tell whether this rank has had a `run` before.
pub const EARLIER_TURNS: Duration = Duration::from_secs(2);
/// For reading the other ranks' timelines into the job's report.
pub const REPORT_TIMELINES: Duration = Duration::from_secs(10);
/// For rank 0 to show up. It may have no `run`, or another output folder.
pub const FIRST_RANK: Duration = Duration::from_secs(2);
/// How long a hurried verdict waits for the other ranks' last figures.
pub const HURRIED_VERDICT: Duration = Duration::from_millis(350);
/// The verdict waits this long for Slurm to say why the job was ended.
pub const SLURM_REASON: Duration = Duration::from_millis(500);
/// A launcher kills the other ranks when one exits, so all stay this long for the one that prints.
pub const VERDICT_PRINTING: Duration = Duration::from_secs(2);
/// How long the ranks that have not even started are waited for, when no other is left.
pub const UNSTARTED_RANKS: Duration = Duration::from_secs(3);
/// The longest that anything waits for the copier.
pub const COPIER_LOOK: Duration = Duration::from_millis(900);
/// For the processes that a shell or mpirun has started, which can end a moment after it.
pub const STRAGGLERS: Duration = Duration::from_secs(2);
/// The same after a signal, when the launcher may kill us within a second.
pub const STRAGGLERS_AFTER_SIGNAL: Duration = Duration::from_millis(200);
/// The longest that a signal waits for the copier.
pub const LOOK_BEFORE_SIGNAL: Duration = Duration::from_secs(1);
/// From the job's end to that of `run`.
pub const RUN_FINISH: Duration = Duration::from_secs(25);
/// The same from the first signal after the job's end.
pub const RUN_FINISH_AFTER_SIGNAL: Duration = Duration::from_secs(3);
/// `run` waits beyond that while decoding or `--convert` has made progress within this time.
pub const RUN_PROGRESS: Duration = Duration::from_secs(4);
/// For the supervisor to let go of the job's files, and to exit.
pub const SUPERVISOR_EXIT: Duration = Duration::from_millis(500);
