// What the page reads of the messages in docs/messages.md.

export type Message = Update | View | Inspection;

export interface Update {
  type: "snapshot" | "update";
  time: number;
  hints: string[];
  order: string[];
  traces: Trace[];
}

export interface Trace {
  id: string;
  file: string;
  path: string;
  host: string;
  pid: number;
  program: string | null;
  user: string | null;
  hpc_job: string | null;
  status: string;
  severity: string;
  headline: string;
  live: boolean;
  backlog_bytes: number;
  start_time: number;
  known_until: number;
  elapsed_seconds: number;
  last_task_seconds: number | null;
  rank: number | null;
  ranks: number | null;
  mpi_key: number | null;
  iteration: number | null;
  ready: number | null;
  submitted: number | null;
  running: number | null;
  tasks_submitted: number | null;
  tasks_executed: number | null;
  task_details: TaskFigures[];
  worker_details: { name: string; kind: string; memory_node: number }[];
  kinds: KindFigures[];
  transfer_bytes: Record<string, number> | null;
  mpi_sent_bytes: Record<string, number> | null;
  diagnoses: { name: string; message: string; advice: string }[];
  notes: string[];
}

export interface TaskFigures {
  name: string;
  kind: string;
  count: number;
  timed: number;
  seconds: number;
  flops: number | null;
  min_seconds: number | null;
  p50_seconds: number | null;
  p90_seconds: number | null;
  p99_seconds: number | null;
  max_seconds: number | null;
}

export interface KindFigures {
  kind: string;
  workers: number;
  busy_share: number | null;
  recent_busy_share: number | null;
  recent_tasks_per_second: number | null;
}

export interface View {
  type: "view";
  request: number;
  until_seconds: number;
  step_seconds: number;
  columns: [number, number];
  first_column: number;
  workers: number[][];
  links: number[][];
  legend?: Legend;
  charts?: Curves;
  whole_run?: WholeRun;
}

export interface Legend {
  workers: [id: number, name: string][];
  links: [src: number, dst: number][];
  names: string[];
}

export type Curve = (number | null)[];

export interface Curves {
  time: number[];
  ready: Curve;
  submitted: Curve;
  kinds: {
    kind: string;
    busy_share: Curve;
    idle_share: Record<string, Curve>;
    tasks_per_second: Curve;
    flops_per_second: Curve;
  }[];
  transfer_bytes_per_second: Record<string, Curve>;
  memory_used_bytes: Record<string, Curve>;
  mpi_sent_bytes_per_second: Curve;
}

export interface WholeRun {
  time: number[];
  busy_share: Curve;
}

export type Lane = { worker: number } | { link: number };

export interface Inspection {
  type: "inspection";
  request: number;
  found: Found | null;
}

export interface Found {
  count: number;
  start_seconds: number;
  end_seconds: number;
  busy_seconds: number;
  name: string | null;
  job: number | null;
  running: boolean;
  bytes: number | null;
}
