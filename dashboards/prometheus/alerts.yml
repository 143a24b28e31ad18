# The alerts on jobs need rules.yml. Each fires once for a job, however many ranks it has.
groups:
  - name: fxtail-job-alerts
    rules:
      - alert: StarpuJobStalled
        expr: starpu_job_name:starpu_diagnosis:max{name="stalled"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Job {{ $labels.starpu_job }} has tasks pending, and runs none.

      - alert: StarpuTaskStuck
        expr: starpu_job_name:starpu_diagnosis:max{name="stuck_task"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A task of job {{ $labels.starpu_job }} runs far longer than the others did.

      # Between rare flushes there is no ratio, so the latest one stands. A start-up is not judged.
      - alert: StarpuGpusIdle
        expr: |
          max by (user, starpu_job, kind) (
            last_over_time(starpu_job_kind:starpu_worker_busy:ratio_rate5m{kind=~"cuda|hip|opencl|sycl"}[1h])
          ) < 0.1
          and on (user, starpu_job) starpu_job:starpu_run_info:count
          unless on (user, starpu_job) starpu_job:starpu_trace_seconds:max < 5 * 60
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The GPUs of job {{ $labels.starpu_job }} are {{ $value | humanizePercentage }} busy.

      # A node that sees only some of the ranks gives way to whoever sees more.
      - alert: StarpuSlowRank
        expr: |
          max by (user, starpu_job) (
            starpu_job_diagnosis{name="slow_rank"}
            unless on (job, instance, user, starpu_job) (
              starpu_job_ranks_seen
              < on (user, starpu_job) group_left () max by (user, starpu_job) (starpu_job_ranks_seen)
            )
          )
          and on (user, starpu_job) starpu_job:starpu_run_info:count
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: One rank of job {{ $labels.starpu_job }} holds the others up.

      # Even the low end of the forecast is past the limit.
      - alert: StarpuJobWillMissTimeLimit
        expr: starpu_job:starpu_time_limit_overrun_seconds:max > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Job {{ $labels.starpu_job }} will miss its time limit by {{ $value | humanizeDuration }} or more.

      - alert: StarpuTraceDiskFilling
        expr: starpu_job:fxtail_trace_disk_full_in_seconds:min < 2 * 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The trace disk of job {{ $labels.starpu_job }} is full, or will be in two hours. See run --keep.

      # Without a copier, a healthy job may flush only once in minutes.
      - alert: StarpuDataStale
        expr: starpu_job:starpu_data_age_seconds:max > 30 * 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Nothing new is known of job {{ $labels.starpu_job }}. It may hang, or flush rarely.

  - name: fxtail-daemon-alerts
    rules:
      # A daemon that pushes has no `up`, and is missed for an hour after its last push.
      - alert: FxtailDown
        expr: |
          up{job="fxtail"} == 0
          or (
            max by (job, instance) (last_over_time(fxtail_build_info{job="fxtail-push"}[1h]))
            unless on (job, instance) fxtail_build_info
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: fxtail on {{ $labels.instance }} does not answer.

      # This also finds the textfile of a daemon that was killed.
      - alert: FxtailHung
        expr: time() - fxtail_heartbeat_timestamp_seconds > 180
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: fxtail on {{ $labels.instance }} has stopped decoding.

      # One flush is 64 MiB by default, and is decoded in seconds.
      - alert: FxtailBehind
        expr: sum by (job, instance) (fxtail_backlog_bytes) > 256 * 1024 * 1024
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: fxtail on {{ $labels.instance }} is {{ $value | humanize1024 }}B behind.

      - alert: FxtailDiskFilling
        expr: |
          fxtail_disk_free_bytes / fxtail_disk_size_bytes < 0.05
          or (
            fxtail_disk_free_bytes / fxtail_disk_size_bytes < 0.4
            and predict_linear(fxtail_disk_free_bytes[30m], 2 * 3600) < 0
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The output disk on {{ $labels.instance }} is nearly full, or will be in two hours.

      - alert: FxtailOutputStopped
        expr: sum by (job, instance, state) (fxtail_output_state{state=~"disk_full|failed|stalled"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: fxtail on {{ $labels.instance }} cannot write Paje files ({{ $labels.state }}).

      # Paje files end at nine tenths of the cap.
      - alert: FxtailOutputsAtCap
        expr: fxtail_output_total_bytes > 0.89 * fxtail_output_max_total_bytes
        for: 5m
        labels:
          severity: info
        annotations:
          summary: The outputs on {{ $labels.instance }} have reached output.max_total. See output.retention.

      - alert: FxtailHidesJobs
        expr: fxtail_hidden_jobs > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: fxtail on {{ $labels.instance }} hides jobs from this Prometheus. See scrape_token_file.

      - alert: FxtailStalled
        expr: fxtail_stalled_paths > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A file system does not answer fxtail on {{ $labels.instance }}. Its log names the paths.

      - alert: FxtailShortOfMemory
        expr: sum by (job, instance) (starpu_trace_caveat{caveat="memory_limit"}) > 0
        for: 5m
        labels:
          severity: info
        annotations:
          summary: Runs on {{ $labels.instance }} have lost detail. See limits.memory.

      - alert: FxtailSeriesOmitted
        expr: fxtail_omitted_series > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: fxtail on {{ $labels.instance }} leaves series out. See max_series.
