// The messages of docs/messages.md. Generated from src/api by `FXTAIL_BLESS=1 cargo test --lib generated`.

export type Message = Update | ViewerMessage;

/**
 * Where a run's time has gone. The four times add up to the elapsed time, or to the length of a
 * range.
 */
export type Account = {
/**
 * Until the first task is submitted.
 */
start_up_seconds: number,
/**
 * From then until the last task ends, to within 0.05%. It goes on while tasks run or are
 * pending.
 */
computation_seconds: number,
/**
 * With tracing off, wherever that lies. The other three leave it out.
 */
untraced_seconds: number,
/**
 * Since the last task has ended.
 */
ending_seconds: number,
/**
 * GPUs first. It is empty until the computation begins.
 */
kinds: Array<KindAccount>,
/**
 * In a run that is over, the phases of its computation if they differ.
 */
phases: Array<PhaseAccount>, };

/**
 * Why figures are absent or inexact.
 */
export type Caveat = "paused" | "damaged" | "no_setup_record" | "layout_uncertain" | "no_task_events" | "no_scheduler_events" | "no_worker_events" | "no_transfer_events" | "no_mpi_events" | "memory_limit" | "sub_communicator" | "too_many_names" | "no_dependencies";

/**
 * The chain that held the run up: the last task, what released it, and so on back to the first.
 */
export type ChainFigures = {
/**
 * The time of the chain's own tasks, largest first.
 */
tasks: Array<ChainTasks>,
/**
 * Ready, and waiting for a worker or in the runtime. In a job that keeps all workers busy,
 * this is most of the chain.
 */
worker_wait_seconds: number,
/**
 * Waiting for its input on a worker.
 */
transfer_seconds: number,
/**
 * Waiting for the application to submit a task or to release data.
 */
submission_seconds: number,
/**
 * Waiting for an MPI message. In a job's chain, only from when it was sent and its receive had
 * begun.
 */
message_seconds: number,
/**
 * In a job's chain: data were ready to be sent, and MPI's thread had not sent them yet.
 */
sending_seconds: number,
/**
 * Empty where the chain does not explain a gap between the run and its bounds.
 */
sentence: string, };

/**
 * A part of that chain, for the timeline. From `start` to `end` it ran a task on a worker.
 */
export type ChainStep = { start_seconds: number, end_seconds: number,
/**
 * The worker's id.
 */
worker: number, name: string,
/**
 * For how long the chain waited just before, and what took most of that time.
 */
wait_seconds: number, waited_for: ChainWait, };

export type ChainTasks = { name: string, seconds: number, };

export type ChainWait = "worker" | "transfer" | "submission" | "message";

/**
 * Each curve has one value for each interval between two times.
 */
export type Charts = { time: Array<number>,
/**
 * The weight of each interval in the mean of a rate.
 */
traced_seconds: Array<number>,
/**
 * The interval's peak, as is `submitted`.
 */
ready: Array<number | null>, submitted: Array<number | null>, kinds: Array<KindCurves>, transfer_bytes_per_second: { [key in string]: Array<number | null> }, memory_used_bytes: { [key in number]: Array<number | null> }, mpi_sent_bytes_per_second: Array<number | null>, mpi_received_bytes_per_second: Array<number | null>,
/**
 * In a deep zoom, curves from single tasks.
 */
fine: FineCharts | null, };

export type Diagnosis = {
/**
 * Scripts should rely on this, since the wording may change.
 */
name: string,
/**
 * The job makes no progress, as opposed to being slow.
 */
critical: boolean,
/**
 * The share of worker time that it costs, where that is known.
 */
share: number | null,
/**
 * The most that curing it would save. It is known for a run that has ended cleanly.
 */
gain_seconds: number | null,
/**
 * One sentence with the evidence.
 */
message: string,
/**
 * What to try. It is empty for lost time in a run that has died.
 */
advice: string,
/**
 * The root of a hang.
 */
waits_for?: WaitsFor,
/**
 * Where the threads were at a hang, if `run` has looked. The rarest stacks come first.
 */
stacks?: Array<StackGroup>, };

/**
 * How well a job's ranks work together, as the POP centre defines it. A rank's useful time is the
 * mean time for which its workers execute: its GPUs, if the job has any.
 */
export type Efficiency = {
/**
 * The ranks' mean useful time over the largest.
 */
load_balance: number,
/**
 * The largest useful time over the time of the job's computation.
 */
communication: number,
/**
 * The product of the two.
 */
parallel: number, };

export type EndedTask = { name: string, job: number, worker: string, start_seconds: number, end_seconds: number, };

/**
 * How a process or a job ended.
 */
export type Ending = { kind: EndingKind,
/**
 * Unless the end was clean, this is the headline too.
 */
sentence: string,
/**
 * The names of up to 64 tasks that were running: the faulting one, and then the youngest
 * first.
 */
tasks: Array<string>,
/**
 * The stack of the faulting thread, innermost first.
 */
frames: Array<Frame>, };

export type EndingKind = "clean" | "failed" | "crashed" | "killed" | "time_limit" | "cancelled" | "hung" | "lost";

/**
 * A trace does not tell this. The `run` that started the process does, or the copier that saw it go.
 */
export type Exit = {
/**
 * The exit status, unless a signal killed the process or the kernel does not tell.
 */
code: number | null,
/**
 * The signal that killed it, such as "SIGSEGV".
 */
signal: string | null,
/**
 * The signal by which a user, a launcher or a batch system had told it to end.
 */
requested_by: string | null,
/**
 * Whether that was for the job's time limit.
 */
is_at_limit: boolean | null,
/**
 * It was the first of its job's processes to fail without having been told to end.
 */
is_first_failure: boolean,
/**
 * When it was seen to be gone, in Unix seconds on its own host.
 */
time: number | null,
/**
 * What the preloaded library has seen of a crash.
 */
fault: Fault | null, };

/**
 * The thread on which a crash began.
 */
export type Fault = {
/**
 * The worker's id, if the thread is a worker's.
 */
worker: number | null,
/**
 * Innermost first.
 */
frames: Array<Frame>, };

/**
 * Each curve has one value for each interval between two times. Together they are the range.
 */
export type FineCharts = { time: Array<number>, kinds: Array<FineKindCurves>, };

export type FineKindCurves = { kind: WorkerKind, busy_share: Array<number>, tasks_per_second: Array<number>, };

/**
 * The range around a snapshot's `remaining_seconds`, and what it rests on.
 */
export type Forecast = { low_seconds: number, high_seconds: number, basis: ForecastBasis,
/**
 * If not, it covers only the tasks that are submitted, and the program may submit more.
 */
covers_whole_run: boolean,
/**
 * The share that is done, from 0 to 1, of the time that the forecast covers.
 */
progress: number, sentence: string, };

export type ForecastBasis = "submitted" | "iterations" | "like";

/**
 * The tasks or transfers in a short range of time on one lane.
 */
export type Found = { count: number, start_seconds: number, end_seconds: number, busy_seconds: number,
/**
 * Of several tasks, the one that prevails.
 */
name: string | null, job: number | null, running: boolean,
/**
 * A pause of tracing hides the task's start or its end.
 */
cut: boolean, bytes: number | null, };

/**
 * One call. What the program's files do not tell is `None`.
 */
export type Frame = { function: string | null, file: string | null, line: number | null,
/**
 * The name of the program or library that has its code.
 */
module: string,
/**
 * It is in StarPU, MPI, the C library or a library's pool of threads.
 */
is_runtime: boolean, };

/**
 * How fast the tasks that have ended could have run, and what held them up.
 */
export type GraphFigures = {
/**
 * The sum of the tasks' times. A parallel task counts once.
 */
work_seconds: number,
/**
 * The heaviest chain of task times along data, task and tag dependencies.
 */
critical_path_seconds: number,
/**
 * The least time in which these workers could do the work, were there no dependencies. Each
 * name is shared among the kinds of worker that ran it, at its mean time on each.
 */
area_bound_seconds: number,
/**
 * From the first task's submission to the last one's end, without the time that was not traced.
 */
span_seconds: number,
/**
 * Part of the graph is unknown, so the true critical path may be longer.
 */
partial: boolean,
/**
 * How far the run is from the larger bound.
 */
sentence: string, chain: ChainFigures,
/**
 * How many tasks took longer than Q3 + 1.5 (Q3 - Q1) of their name, data footprint and kind of
 * worker.
 */
outlier_tasks: number,
/**
 * The five names with the costliest outliers, worst first.
 */
outliers: Array<OutlierFigures>,
/**
 * Names an outlier that took three medians and 1% of the span.
 */
outlier_sentence: string | null,
/**
 * How many tasks had ended at each fiftieth of the time from the first submission to the last
 * end. Empty until the run is over. A later run's `--like` reads it.
 */
progress: Array<number>,
/**
 * In a job's graph, if a worker has waited for a message.
 */
messages: MessageFigures | null, };

/**
 * Why a worker that is up executes nothing.
 */
export type IdleReason = "submission" | "throttled" | "synchronisation" | "imbalance" | "low_parallelism" | "mpi_wait" | "transfers" | "overhead" | "starpu_pause" | "data_locks" | "tracing" | "unknown";

export type InspectRequest = { request: number, lane: Lane, start_seconds: number, end_seconds: number, };

export type Inspection = { request: number, found: Found | null, };

/**
 * The iterations that the program marks with `starpu_iteration_push`.
 */
export type IterationFigures = {
/**
 * How many have been followed by another.
 */
completed: number,
/**
 * As given by `--iterations`.
 */
total: number | null, mean_seconds: number,
/**
 * The mean of the latest quarter of them.
 */
recent_seconds: number,
/**
 * The latest quarter against the first: 0.5 means half as long again. It needs eight.
 */
drift: number | null,
/**
 * These are the iterations within the first outer one, which is the only one so far.
 */
is_inner: boolean, sentence: string, };

/**
 * An entry of `jobs`.
 */
export type Job = {
/**
 * Two users' jobs can have the same.
 */
id: string,
/**
 * The id of the user who owns its traces.
 */
owner: number, program: string | null, user: string | null, hpc_job: string | null,
/**
 * Those of `run --label`.
 */
labels: { [key in string]: string },
/**
 * How its first process was started. A server tells that only to clients that it knows to be
 * the owner or privileged, or that have its token.
 */
setup: JobSetup | null, severity: Severity,
/**
 * How the job is doing and why, and which of its ranks are missing.
 */
headline: string,
/**
 * `None` while it runs, and while some of its ranks are out of sight.
 */
ending: Ending | null,
/**
 * Worst first, and each name once.
 */
diagnoses: Array<Diagnosis>,
/**
 * What only the ranks together show of their figures' limits, a sentence each.
 */
notes: Array<string>,
/**
 * All its runs are results from the output folder, which the daemon no longer follows.
 */
is_past: boolean,
/**
 * How many ranks were launched. Without ranks, the most processes that ran side by side.
 */
ranks: number, ranks_seen: number,
/**
 * How many processes were seen. Starting StarPU again makes no new one.
 */
processes: number,
/**
 * The first 4,096 of those that have never been seen, or are out of reach now.
 */
missing_ranks: Array<number>,
/**
 * The rank that died first, where a hang began, or that holds the others up.
 */
culprit_rank: number | null,
/**
 * That rank only stopped first, and waits for another. The cause of the hang is not known.
 */
culprit_only_waits: boolean,
/**
 * The sum over the ranks that have been seen.
 */
tasks_executed: number | null,
/**
 * Where the time of its ranks has gone. Absent for programs that do not run as one.
 */
account: Account | null,
/**
 * Over the computation, if the program declares its tasks' flops.
 */
flops_per_second: number | null,
/**
 * How well its ranks have worked together so far.
 */
efficiency: Efficiency | null,
/**
 * Across all its ranks. It takes their traces, and a clean end.
 */
graph: GraphFigures | null,
/**
 * Its scaling curve and its kernels' gains. Only `open` and `report` give it, from its traces.
 */
prediction: Prediction | null,
/**
 * That of the rank which ends last.
 */
remaining_seconds: number | null,
/**
 * The range around it, and what it rests on.
 */
forecast: Forecast | null,
/**
 * The earliest start of a rank, in Unix seconds.
 */
start_time: number,
/**
 * From its first start to its last end, on the rank where that is longest.
 */
elapsed_seconds: number,
/**
 * The earliest time at which one of its runs turns stale, unless news comes.
 */
stale_at: number | null,
/**
 * The ids of its runs: the culprit's, then the worst.
 */
traces: Array<string>,
/**
 * By rank. They stay fresh in a job whose whole entries take several messages.
 */
rank_figures: Array<RankFigures>, };

export type JobSetup = { command: Array<string>,
/**
 * The STARPU_* variables, without those that `run` sets for each job.
 */
variables: { [key in string]: string }, };

export type KernelGain = { name: string,
/**
 * The time of its tasks together.
 */
total_seconds: number,
/**
 * What the run would save if they took half as long.
 */
gain_seconds: number, };

export type KindAccount = { kind: WorkerKind, workers: number,
/**
 * Of these workers' time in the computation: `executing`, each idle reason and `unexplained`.
 * They add up to 1.
 */
shares: { [key in string]: number }, };

export type KindCurves = { kind: WorkerKind,
/**
 * The weight of each interval in the mean of a share.
 */
observed_seconds: Array<number>, busy_share: Array<number | null>,
/**
 * Only the reasons that have occurred.
 */
idle_share: { [key in IdleReason]?: Array<number | null> }, tasks_per_second: Array<number | null>, flops_per_second: Array<number | null>, };

/**
 * The workers of one kind together.
 */
export type KindFigures = { kind: WorkerKind, workers: number,
/**
 * How many GPUs they drive. The times and shares are then those of the devices, each of which
 * is busy while any of its streams is.
 */
devices: number | null,
/**
 * Executing time over the time that the workers were up and traced.
 */
busy_share: number | null, busy_seconds: number | null,
/**
 * A reason that the trace cannot show is absent.
 */
idle_seconds: { [key in IdleReason]?: number }, flops: number | null,
/**
 * This and the next two cover the last 5 s of trace time.
 */
recent_busy_share: number | null, recent_flops_per_second: number | null, recent_tasks_per_second: number | null, };

export type Lane = { "worker": number } | { "link": number };

/**
 * The messages that one rank sent after tasks of one name, and the longest wait for one of them.
 */
export type LateMessage = { sender: number,
/**
 * `None` if the data had waited for the application, or for another message.
 */
task: string | null, total_seconds: number, receiver: number,
/**
 * Their name, their coordinates, or else their MPI tag, as part of a sentence.
 */
data: string, seconds: number, };

/**
 * How a process was started, as its environment tells.
 */
export type Launch = {
/**
 * The same for all processes of one launch, on every node.
 */
id: string,
/**
 * The number that the launcher gave the process. A program without MPI has one too.
 */
rank: number | null,
/**
 * How many processes the launcher started. Not every launcher tells.
 */
ranks: number | null, };

export type Legend = {
/**
 * The id and the name of each lane's worker.
 */
workers: Array<[number, string]>,
/**
 * The source and the destination of each lane of transfers.
 */
links: Array<[number, number]>, names: Array<string>, };

/**
 * The longest task of one name on one kind of worker.
 */
export type LongestTask = {
/**
 * The number of its name.
 */
name: number, kind: WorkerKind, lane: number, start_seconds: number, end_seconds: number, };

/**
 * The marks of a range of time. Each begins with its time, in seconds.
 */
export type Marks = {
/**
 * When an iteration's first task started, and its number. A long run keeps only some.
 */
iterations: Array<[number, number]>, events: Array<[number, string]>,
/**
 * From when to when tracing was paused, left out the tasks, or is damaged.
 */
gaps: Array<[number, number]>, };

/**
 * The time for which workers had no task until a message gave them one.
 */
export type MessageFigures = {
/**
 * Until the message was sent. A sender is not blamed for the time in which it waited itself.
 */
late_sender_seconds: number,
/**
 * After that. It includes the delay of the receiver's MPI thread.
 */
network_seconds: number,
/**
 * Within the larger of the two.
 */
costliest: LateMessage, };

/**
 * The outliers of one task name on one kind of worker.
 */
export type OutlierFigures = { name: string, kind: WorkerKind, count: number,
/**
 * The count rests on the quartiles of a part of the tasks.
 */
estimated: boolean, median_seconds: number,
/**
 * A longer task is an outlier.
 */
limit_seconds: number, longest: OutlierTask, };

export type OutlierTask = { job: number, seconds: number, start_seconds: number,
/**
 * As in the Paje file: "CPU3".
 */
worker: string, iteration: number | null,
/**
 * Like "0x600".
 */
tag: string | null,
/**
 * Where it was submitted, like "solver.c:42".
 */
source: string | null, };

export type Output = { folder: string | null, state: OutputState, paje_bytes: number, };

/**
 * Whether the Paje file grows, and if not, why.
 */
export type OutputState = "writing" | "complete" | "off" | "size_cap" | "disk_full" | "failed" | "stalled";

/**
 * The busy share of all workers together, over the whole run.
 */
export type Overview = { time: Array<number>, busy_share: Array<number | null>, };

/**
 * A span of the run during which a diagnosis held.
 */
export type PastDiagnosis = { name: string,
/**
 * Only a hang that still lasts is critical.
 */
critical: boolean, start_seconds: number,
/**
 * `None` while it still holds.
 */
end_seconds: number | null,
/**
 * Its latest sentence.
 */
message: string, };

/**
 * How far the run has come, as far as its records tell.
 */
export type Phase = "starting" | "running" | "paused" | "finished";

/**
 * One phase, for the workers that are judged: the GPUs, or else all.
 */
export type PhaseAccount = { start_seconds: number,
/**
 * Its length, without pauses of tracing.
 */
seconds: number, tasks: number, mean_task_seconds: number | null, kind: WorkerKind, workers: number,
/**
 * Of these workers' time in the computation: `executing`, each idle reason and `unexplained`.
 * They add up to 1.
 */
shares: { [key in string]: number }, };

export type PhaseFigures = { start_seconds: number,
/**
 * For a phase that the program has not ended, the time until which the run is known.
 */
end_seconds: number,
/**
 * The tasks that ended within it.
 */
tasks_executed: number | null, };

/**
 * `predict --json`. Times run from the first task's submission to the last one's end.
 */
export type Prediction = { recorded_seconds: number,
/**
 * With nothing changed. Absent if the graph cannot be replayed to its end.
 */
replayed_seconds: number | null,
/**
 * By which share of the recorded time that is too long, or too short if it is negative.
 */
error: number | null,
/**
 * Under the conditions that were asked for. Absent without any, and with a `doubt`.
 */
predicted_seconds: number | null,
/**
 * Why there are only bounds.
 */
doubt: string | null,
/**
 * Under those conditions, no run is shorter than this.
 */
area_bound_seconds: number,
/**
 * Nor than this.
 */
critical_path_seconds: number,
/**
 * This and `kernels` are given when no conditions were asked for.
 */
scaling: Scaling | null,
/**
 * The largest gain first.
 */
kernels: Array<KernelGain>,
/**
 * The figures above, in words.
 */
sentences: Array<string>, assumptions: string, };

/**
 * The little that it takes to show a thousand ranks side by side.
 */
export type RankFigures = {
/**
 * The id of the run.
 */
trace: string, rank: number | null,
/**
 * "rank 2", or "process 4711 (solve)".
 */
name: string, severity: Severity,
/**
 * The Unix time up to which these figures are known.
 */
known_until: number, busy_share: number | null, tasks_executed: number | null, mean_task_seconds: number | null, strip: Strip, };

/**
 * What the ranks of an MPI job are compared by. Shares are of worker time in the judged span,
 * which is the latest window of a running job and the whole of an ended one.
 */
export type RankPace = {
/**
 * The length of the judged span, or 0 if it is too short to judge.
 */
judged_seconds: number, busy_share: number,
/**
 * The share lost to waits for messages or for the application, which may itself wait for ranks.
 */
wait_share: number,
/**
 * The shares of the causes that reach a hundredth.
 */
lost: { [key in IdleReason]?: number },
/**
 * How many tasks each worker ended in the span.
 */
tasks_per_worker: number,
/**
 * When the rank passed StarPU-MPI's first barrier, which all ranks do together.
 */
barrier_seconds: number | null, first_submission_seconds: number | null,
/**
 * The rank runs tasks, or its application is known to compute or write.
 */
working: boolean,
/**
 * The threshold `slow_rank`, so that a reader without the configuration judges alike.
 */
slow_rank_factor: number, };

/**
 * A job and its repeats. The figures are their means.
 */
export type RankedRun = {
/**
 * That of the earliest job.
 */
id: string, jobs: Array<string>, seconds: number, least_seconds: number, most_seconds: number, flops_per_second: number | null,
/**
 * The share of the computation in which the workers executed: the GPUs, if there are any.
 */
efficiency: number | null,
/**
 * The largest of their other shares, named as in an account.
 */
leading_loss: string | null, leading_loss_share: number | null,
/**
 * Its values of the settings that differ. One that it did not set is absent.
 */
setup: { [key in string]: string },
/**
 * Why it is not ranked, as "did not end cleanly".
 */
shortfall: string | null, };

export type RunningTask = { name: string, job: number, since_seconds: number, };

/**
 * The time for other numbers of the workers that did most of the work.
 */
export type Scaling = { kind: WorkerKind, points: Array<ScalingPoint>,
/**
 * With as many as there are tasks.
 */
least_seconds: number,
/**
 * The first of the points that is within a tenth of that.
 */
enough_workers: number | null, };

export type ScalingPoint = {
/**
 * On each rank.
 */
workers: number, seconds: number, };

/**
 * Worst first.
 */
export type Severity = "critical" | "aborted" | "stale" | "slow" | "unknown" | "healthy" | "finished";

/**
 * Threads that have the same stack.
 */
export type StackGroup = {
/**
 * In rising order. Empty for processes that have no rank.
 */
ranks: Array<number>, threads: number,
/**
 * Innermost first.
 */
frames: Array<Frame>, };

/**
 * A trace has no end mark, so a run's status comes from its records, its tail file and its
 * process.
 */
export type Status = "starting" | "running" | "paused" | "stale" | "finished" | "aborted";

/**
 * A run's files on the trace's disk.
 */
export type StorageFigures = {
/**
 * The room that the trace, its tail file and its checkpoints take.
 */
disk_bytes: number, disk_free_bytes: number | null, disk_total_bytes: number | null,
/**
 * All the bytes of records so far, the dropped ones too.
 */
trace_bytes: number,
/**
 * The oldest records, for which only a checkpoint stands now.
 */
dropped_bytes: number,
/**
 * How much of the run they covered.
 */
dropped_seconds: number | null,
/**
 * The size of `run --keep`.
 */
keep_bytes: number | null,
/**
 * The oldest records will be dropped rather than fill the disk.
 */
trims: boolean,
/**
 * How fast the trace has grown in the last 30 to 60 s of the run.
 */
bytes_per_second: number | null,
/**
 * When the trace will have filled its disk. Absent if `--keep` prevents that.
 */
full_in_seconds: number | null,
/**
 * Records have been lost, because the disk had no room for them.
 */
is_full: boolean, };

/**
 * The history of a run's main kind of worker: its GPUs, if it has any.
 */
export type Strip = {
/**
 * The time that a cell stands for. The first starts with the run.
 */
step_seconds: number,
/**
 * A character for each of up to 128 cells: a digit for how many ninths it is busy, or `?` if
 * that is not known.
 */
busy: string, };

/**
 * `compare --json` of many jobs.
 */
export type Sweep = {
/**
 * Which is best, and why the runner-up lost.
 */
headline: string,
/**
 * "tasks" for the time from the first task to the last, or "run" for all of it.
 */
compared: string,
/**
 * The names of the settings that differ.
 */
settings: Array<string>,
/**
 * Fastest first. Those that are no whole runs come last.
 */
runs: Array<RankedRun>,
/**
 * For the page: the places of two of `runs`, the earlier first, and what `compare` prints of them.
 */
comparisons?: Array<[number, number, string]>, };

/**
 * The ended executions of one task name on one kind of worker.
 */
export type TaskFigures = { name: string, kind: WorkerKind, count: number,
/**
 * How many of them have a known duration: a pause can hide a start.
 */
timed: number, seconds: number,
/**
 * `None` unless the program declares them.
 */
flops: number | null, min_seconds: number | null,
/**
 * Percentiles are exact to 7%.
 */
p50_seconds: number | null, p90_seconds: number | null, p99_seconds: number | null, max_seconds: number | null,
/**
 * How many took at most 10 µs, 100 µs and so on up to 100 s.
 */
buckets: [number, number, number, number, number, number, number, number], };

/**
 * An entry of `traces`: one run. Times that are not Unix times are seconds since its first record.
 */
export type Trace = { severity: Severity,
/**
 * One sentence that says how the run is doing, and why. It may quote task names.
 */
headline: string,
/**
 * `None` while it runs.
 */
ending: Ending | null,
/**
 * What to bear in mind when reading the figures, a sentence each.
 */
notes: Array<string>,
/**
 * The 32 tasks that ended last, oldest first. In a job of over 64 ranks, only a rank's own
 * `run` has them.
 */
recent_tasks: Array<EndedTask>, strip: Strip,
/**
 * Unique and stable: the name of the run's output folder.
 */
id: string,
/**
 * The trace file's name. The file need not exist yet.
 */
file: string, path: string, host: string, pid: number,
/**
 * Nanoseconds on its host's clock. With the host and the pid, it tells its trace from any other.
 */
first_time: number, program: string | null, user: string | null,
/**
 * The id of the user who owns the trace. Unlike `user`, a job cannot choose it.
 */
owner: number,
/**
 * The batch system's number for the job.
 */
hpc_job: string | null,
/**
 * The id of the job, which all its processes share.
 */
job: string, launch: Launch | null,
/**
 * Those of `run --label`.
 */
labels: { [key in string]: string },
/**
 * How the process ended, if a `run` or a copier has told.
 */
exit: Exit | null,
/**
 * How the command of its `run` ended, which may have run other processes too.
 */
command_exit: Exit | null,
/**
 * That command has yet to end.
 */
awaits_command: boolean,
/**
 * By a signal or a debugger.
 */
is_stopped: boolean,
/**
 * It went away together with the fxtail that followed it.
 */
is_lost: boolean,
/**
 * Where its threads were at its job's hang. Empty if they could not be looked at.
 */
stacks: Array<StackGroup> | null,
/**
 * When the batch system will end the job, if `run` has learnt that.
 */
time_limit: number | null, status: Status,
/**
 * It ended some time ago, and is listed from its result in the output folder. It has no series.
 */
is_past: boolean,
/**
 * The Unix time of the first record.
 */
start_time: number,
/**
 * The Unix time up to which the figures are known.
 */
known_until: number,
/**
 * The time on the daemon's clock after which these figures are stale, unless newer ones have
 * come. A run that has ended has none.
 */
stale_at: number | null,
/**
 * A sentence, while the trace's file system does not answer. The status is then `stale`.
 */
stalled: string | null,
/**
 * A copier delivers the job's unflushed records, so silence means that nothing happens.
 */
live: boolean,
/**
 * False while a replay is under way; the job's series wait for it.
 */
caught_up: boolean,
/**
 * Bytes that are not decoded yet.
 */
backlog_bytes: number,
/**
 * The tail file, while it has records that the trace lacks.
 */
tail: string | null,
/**
 * How often the trace file differed from what had been copied.
 */
tail_mismatches: number,
/**
 * What the run takes of `limits.memory`.
 */
memory_bytes: number, storage: StorageFigures, output: Output,
/**
 * The latest few, a sentence each.
 */
warnings: Array<string>, rank: number | null,
/**
 * How many ranks the MPI job has.
 */
ranks: number | null,
/**
 * Shared by the ranks of one MPI job. It is only a time in seconds, so jobs can collide.
 */
mpi_key: number | null,
/**
 * The StarPU release whose record layout the trace shows, such as "1.4".
 */
layout: string | null, phase: Phase, caveats: Array<Caveat>,
/**
 * How many records were decoded.
 */
events: number,
/**
 * The time until which these figures are known.
 */
elapsed_seconds: number,
/**
 * Where the figures begin, if they are of a range of the run.
 */
from_seconds: number | null,
/**
 * The time that the figures cover, without the pauses of tracing. A mean rate is over this.
 */
traced_seconds: number,
/**
 * The first 64 spans that the program has asked to trace, while `run` kept tracing on.
 */
phases: Array<PhaseFigures>,
/**
 * How many more there are.
 */
phases_left_out: number, last_record_seconds: number,
/**
 * When the latest task ended.
 */
last_task_seconds: number | null,
/**
 * That of the latest submitted task that has started.
 */
iteration: number | null,
/**
 * Tasks that were pushed to the scheduler, and are not yet taken.
 */
ready: number | null, ready_peak: number | null,
/**
 * StarPU's own count: submitted, and not yet taken by a worker. Unlike StarPU's tools, it lets
 * go of a task that runs nowhere (as for asynchronous partitioning) once that is done.
 */
submitted: number | null,
/**
 * The highest value of that count as StarPU's tools give it, so with all earlier tasks that
 * ran nowhere.
 */
submitted_peak: number | null,
/**
 * At the last record. In a run that has died, those that were cut short; 0 if it is lost.
 */
running: number | null, tasks_submitted: number | null,
/**
 * Executions count when they end. A parallel task counts once, and a recursive task, which
 * only submits others, not at all.
 */
tasks_executed: number | null,
/**
 * Executions by task name. Names beyond the cap are summed as "(other)". Bytes that are not
 * UTF-8 become U+FFFD, and an empty name is "(empty)".
 */
tasks: { [key in string]: number } | null, task_details: Array<TaskFigures>, workers: { [key in WorkerKind]?: number }, worker_details: Array<WorkerFigures>,
/**
 * Over the whole run. Of the causes that `account` corrects later, these get only `data_locks`.
 */
kinds: Array<KindFigures>,
/**
 * Bytes of finished transfers, keyed by "source>destination".
 */
transfer_bytes: { [key in string]: number } | null, transfers: Array<TransferFigures>,
/**
 * By memory node.
 */
memory_used_bytes: { [key in number]: number } | null,
/**
 * By peer rank. Peers beyond the cap are summed as "other".
 */
mpi_sent_bytes: { [key in string]: number } | null,
/**
 * The same for what has arrived, from StarPU 1.4 on. A message counts with the size that its
 * data was registered with.
 */
mpi_received_bytes: { [key in string]: number } | null,
/**
 * How often a thread stood still while FxT wrote its buffer.
 */
flushes: number, flush_seconds: number,
/**
 * The anomalies that occurred, by name.
 */
anomalies: { [key in string]: number },
/**
 * How often each of the first 64 unknown record codes occurred, keyed like "0x5abc".
 */
unknown_codes: { [key in string]: number },
/**
 * Where the time has gone.
 */
account: Account | null,
/**
 * Over the computation, if the program declares its tasks' flops.
 */
flops_per_second: number | null,
/**
 * Worst first.
 */
diagnoses: Array<Diagnosis>,
/**
 * Up to 32 spans in which a diagnosis held.
 */
past_diagnoses: Array<PastDiagnosis>, graph: GraphFigures | null,
/**
 * The likeliest time left. `None` in a hang, in a run that is over, and while nothing is
 * known.
 */
remaining_seconds: number | null,
/**
 * The range of `remaining_seconds`, and what it rests on.
 */
forecast: Forecast | null, iterations: IterationFigures | null, pace: RankPace | null, };

/**
 * The traffic from one memory node to another.
 */
export type TransferFigures = { src: number, dst: number, count: number, bytes: number,
/**
 * Over the last 5 s of trace time.
 */
bytes_per_second: number, };

/**
 * A message of `/ws`: the state of all runs and jobs, as far as the client lacks it.
 */
export type Update = { type: UpdateKind,
/**
 * 1. It changes only if a key changes its meaning.
 */
version: number,
/**
 * The daemon's clock, in Unix seconds. The age of a trace's data is this less its
 * `known_until`.
 */
time: number,
/**
 * While there is no trace: why that may be, a sentence each.
 */
hints: Array<string>,
/**
 * The runs that could not be read, a sentence each.
 */
unreadable: Array<string>,
/**
 * The jobs of `open` or a report, ranked. Only a snapshot has it.
 */
sweep?: Sweep,
/**
 * How many current jobs are left out, because they are other users'.
 */
hidden_jobs: number,
/**
 * The id of every trace, worst first, then newest first.
 */
order: Array<string>,
/**
 * Every job, worst first. A long list is left out while the client's last one still serves.
 */
jobs?: Array<Job>,
/**
 * Whole entries, never differences.
 */
traces: Array<Trace>, };

export type UpdateKind = "snapshot" | "update";

/**
 * A timeline and its charts. The parts that may be absent are sent only when the client lacks
 * them.
 */
export type View = { request: number,
/**
 * The time up to which the run is known.
 */
until_seconds: number,
/**
 * The width of a column. Column n starts at n times this.
 */
step_seconds: number,
/**
 * The first column to keep, and the one after the last.
 */
columns: [number, number],
/**
 * The rows replace all columns from this one on.
 */
first_column: number,
/**
 * A row for each lane: a flat list of pairs of a number of columns and their code.
 */
workers: Array<Array<number>>,
/**
 * The same for transfers.
 */
links: Array<Array<number>>,
/**
 * Its `state` is `full`; `reading`, while single tasks are read from the trace and another
 * view follows; or `merged`, with a `reason`.
 */
detail: ViewDetail, legend?: Legend,
/**
 * Sent at most every 400 ms, together with `whole_run`, `marks` and `chain`.
 */
charts?: Charts, whole_run?: Overview, marks?: Marks, longest?: Array<LongestTask>, chain?: Array<ChainStep>, };

/**
 * Whether a view shows all that its pixels could.
 */
export type ViewDetail = { "state": "full" } | { "state": "reading" } | { "state": "merged", reason: string | null, };

export type ViewRequest = {
/**
 * The client's own number, which the answers repeat.
 */
request: number,
/**
 * `None` ends the view.
 */
trace: string | null,
/**
 * `None` follows the run.
 */
end_seconds: number | null, span_seconds: number, columns: number,
/**
 * The number of a task name that takes every cell in which it occurs.
 */
stressed_name: number | null,
/**
 * Asks for the steps of the chain that held the run up.
 */
chain: boolean, };

export type ViewerMessage = { "type": "view" } & View | { "type": "inspection" } & Inspection;

export type ViewerRequest = { "type": "view" } & ViewRequest | { "type": "inspect" } & InspectRequest | { "type": "find", id: string, };

export type WaitKind = "tag" | "cycle" | "data" | "message" | "pause" | "unknown";

/**
 * The root of a hang. What the trace does not tell is `None` or empty.
 */
export type WaitsFor = { kind: WaitKind,
/**
 * Like "0xdead": the tag that nothing carries and then the one that waits for it, or the
 * tags of a ring.
 */
tags: Array<string>,
/**
 * StarPU's ids of the jobs of a ring, or of the job that is stuck or waits at the root.
 */
jobs: Array<number>,
/**
 * The name of the data that the application holds.
 */
data: string | null,
/**
 * The task that is stuck, or else the last one that ran.
 */
task: string | null,
/**
 * Where that task was submitted, like "solver.c:42".
 */
source: string | null,
/**
 * In a job's diagnosis, the rank where the hang began.
 */
rank: number | null,
/**
 * The peer from which the latest message came.
 */
last_heard_from: number | null,
/**
 * When progress stopped.
 */
since_seconds: number, };

export type WorkerFigures = { id: number,
/**
 * As in the Paje file: "CPU3", "CUDA0_1".
 */
name: string, kind: WorkerKind, memory_node: number, state: WorkerState,
/**
 * Oldest first. A GPU worker may have several.
 */
running: Array<RunningTask>, tasks_executed: number,
/**
 * Sums to `elapsed_seconds`, or to the length of the range. A state that the trace cannot show is absent.
 */
state_seconds: { [key in WorkerState]?: number }, };

export type WorkerKind = "cpu" | "cuda" | "opencl" | "hip" | "sycl" | "fpga" | "mic" | "mpi" | "tcpip" | "unknown";

/**
 * What a worker does. Its times by state add up to the elapsed time.
 */
export type WorkerState = "executing" | "fetching" | "scheduling" | "overhead" | "sleeping" | "inactive" | "unknown";
