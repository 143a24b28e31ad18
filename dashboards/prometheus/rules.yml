# Figures of whole jobs, across their nodes. Runs that have ended are left out.
groups:
  - name: fxtail-jobs
    rules:
      # A process can arrive several times: from its node's service, from its job's own page, and by
      # a push. Its label `process` is the same in each: the run's id, less the date and the variant.
      - record: trace:starpu_run_info:timestamp
        expr: |
          label_replace(
            label_join(timestamp(starpu_run_info), "process", ":", "instance", "trace"),
            "process", "$1", "run", "[^-]*-([^.]*).*"
          )
      # Gives each run's job name to the rules below, for the latest of its copies only.
      - record: trace:starpu_run_info:ongoing
        expr: |
          topk by (job, instance, user, trace) (1, topk by (user, process) (1, trace:starpu_run_info:timestamp)) ^ 0
          unless on (user, process) (
            trace:starpu_run_info:timestamp
            and on (job, instance, user, trace) starpu_trace_status{status=~"finished|aborted"} == 1
          )
          unless on (user, starpu_job) starpu_job_end_time_seconds
      - record: starpu_job:starpu_run_info:count
        expr: |
          count by (user, starpu_job) (trace:starpu_run_info:ongoing)
      - record: starpu_job:starpu_ready_tasks:sum
        expr: |
          sum by (user, starpu_job) (
            starpu_ready_tasks
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job:starpu_submitted_tasks:sum
        expr: |
          sum by (user, starpu_job) (
            starpu_submitted_tasks
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job:starpu_running_tasks:sum
        expr: |
          sum by (user, starpu_job) (
            starpu_running_tasks
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job:starpu_tasks_executed:sum
        expr: |
          sum by (user, starpu_job) (
            starpu_tasks_executed_total
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job:starpu_tasks_executed_per_second:sum
        expr: |
          sum by (user, starpu_job) (
            starpu_tasks_executed_per_second
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job:starpu_floating_point_operations_per_second:sum
        expr: |
          sum by (user, starpu_job) (
            starpu_floating_point_operations_per_second
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job:starpu_transfer_bytes_per_second:sum
        expr: |
          sum by (user, starpu_job) (
            starpu_transfer_bytes_per_second
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job:starpu_data_age_seconds:max
        expr: |
          max by (user, starpu_job) (
            (time() - starpu_trace_timestamp_seconds)
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job:starpu_trace_seconds:max
        expr: |
          max by (user, starpu_job) (
            starpu_trace_seconds_total
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job:starpu_remaining_seconds:max
        expr: |
          max by (user, starpu_job) (
            starpu_remaining_seconds
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      # Only rank 0 may know the limit, and another rank may end last.
      - record: starpu_job:starpu_time_limit_overrun_seconds:max
        expr: |
          max by (user, starpu_job) (
            (starpu_trace_timestamp_seconds + starpu_remaining_low_seconds)
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
          - max by (user, starpu_job) (
            starpu_time_limit_timestamp_seconds
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job:fxtail_trace_disk_full_in_seconds:min
        expr: |
          min by (user, starpu_job) (
            (0 * (fxtail_trace_disk_full == 1) or fxtail_trace_disk_full_in_seconds)
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job_name:starpu_diagnosis:max
        expr: |
          max by (user, starpu_job, name) (
            starpu_diagnosis
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      # Rates and shares divide by trace time, since flushes come in bursts.
      - record: starpu_job:starpu_mpi_sent_bytes_per_second:rate5m
        expr: |
          sum by (user, starpu_job) (
            sum without (peer) (rate(starpu_mpi_sent_bytes_total[5m]))
            / (rate(starpu_trace_seconds_total[5m]) > 0)
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job_kind_state:starpu_worker_state_seconds:rate5m
        expr: |
          sum by (user, starpu_job, kind, state) (
            rate(starpu_worker_state_seconds_total{state!~"inactive|unknown"}[5m])
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
      - record: starpu_job_kind:starpu_worker_busy:ratio_rate5m
        expr: |
          sum without (state) (starpu_job_kind_state:starpu_worker_state_seconds:rate5m{state="executing"})
          / (sum without (state) (starpu_job_kind_state:starpu_worker_state_seconds:rate5m) > 0)
      - record: starpu_job_kind_reason:starpu_worker_idle:ratio_rate5m
        expr: |
          sum by (user, starpu_job, kind, reason) (
            rate(starpu_worker_idle_seconds_total[5m])
            * on (job, instance, user, trace) group_left (starpu_job) trace:starpu_run_info:ongoing
          )
          / ignoring (reason) group_left ()
          (sum without (state) (starpu_job_kind_state:starpu_worker_state_seconds:rate5m) > 0)
