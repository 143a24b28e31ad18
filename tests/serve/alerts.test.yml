# For `promtool test rules`. In each case the first job or node fires, and the others stay quiet.
rule_files:
  - ../../dashboards/prometheus/rules.yml
  - ../../dashboards/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - name: a stall fires once for all ranks, and not when it is brief or the run has ended
    interval: 1m
    input_series:
      - { series: 'starpu_run_info{instance="a", trace="0", starpu_job="sick"}', values: 1x20 }
      - { series: 'starpu_run_info{instance="b", trace="1", starpu_job="sick"}', values: 1x20 }
      - { series: 'starpu_run_info{instance="c", trace="0", starpu_job="brief"}', values: 1x20 }
      - { series: 'starpu_run_info{instance="d", trace="0", starpu_job="ended"}', values: 1x20 }
      - { series: 'starpu_run_info{instance="e", trace="0", starpu_job="judged"}', values: 1x20 }
      - { series: 'starpu_job_end_time_seconds{instance="f", starpu_job="judged"}', values: 9x20 }
      - { series: 'starpu_diagnosis{instance="e", trace="0", name="stalled"}', values: 1x20 }
      - { series: 'starpu_trace_status{instance="a", trace="0", status="aborted"}', values: 0x20 }
      - { series: 'starpu_trace_status{instance="d", trace="0", status="aborted"}', values: 1x20 }
      - { series: 'starpu_diagnosis{instance="a", trace="0", name="stalled"}', values: 1x20 }
      - { series: 'starpu_diagnosis{instance="b", trace="1", name="stalled"}', values: 1x20 }
      - { series: 'starpu_diagnosis{instance="c", trace="0", name="stalled"}', values: 0x7 1x12 }
      - { series: 'starpu_diagnosis{instance="d", trace="0", name="stalled"}', values: 1x20 }
    alert_rule_test:
      - { alertname: StarpuJobStalled, eval_time: 3m, exp_alerts: [] }
      - { alertname: StarpuTaskStuck, eval_time: 10m, exp_alerts: [] }
      - alertname: StarpuJobStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, starpu_job: sick, name: stalled }
            exp_annotations: { summary: "Job sick has tasks pending, and runs none." }

  - name: a stuck task
    interval: 1m
    input_series:
      - { series: 'starpu_run_info{trace="0", user="ada", starpu_job="sick"}', values: 1x20 }
      - { series: 'starpu_run_info{trace="1", user="ada", starpu_job="well"}', values: 1x20 }
      - { series: 'starpu_diagnosis{trace="0", user="ada", name="stuck_task"}', values: 1x20 }
      - { series: 'starpu_diagnosis{trace="1", user="ada", name="stuck_task"}', values: 0x20 }
    alert_rule_test:
      - { alertname: StarpuJobStalled, eval_time: 10m, exp_alerts: [] }
      - alertname: StarpuTaskStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, user: ada, starpu_job: sick, name: stuck_task }
            exp_annotations: { summary: A task of job sick runs far longer than the others did. }

  - name: idle GPUs fire; idle CPUs beside busy GPUs do not, nor does a trace that stands still
    interval: 1m
    input_series:
      - { series: 'starpu_run_info{trace="0", starpu_job="sick"}', values: 1x30 }
      - { series: 'starpu_run_info{trace="1", starpu_job="well"}', values: 1x30 }
      - { series: 'starpu_run_info{trace="2", starpu_job="silent"}', values: 1x30 }
      - { series: 'starpu_worker_state_seconds_total{trace="0", kind="cuda", state="executing"}', values: 0+3x30 }
      - { series: 'starpu_worker_state_seconds_total{trace="0", kind="cuda", state="sleeping"}', values: 0+57x30 }
      - { series: 'starpu_worker_state_seconds_total{trace="1", kind="cuda", state="executing"}', values: 0+57x30 }
      - { series: 'starpu_worker_state_seconds_total{trace="1", kind="cuda", state="sleeping"}', values: 0+3x30 }
      - { series: 'starpu_worker_state_seconds_total{trace="1", kind="cpu", state="executing"}', values: 0x30 }
      - { series: 'starpu_worker_state_seconds_total{trace="1", kind="cpu", state="sleeping"}', values: 0+60x30 }
      - { series: 'starpu_worker_state_seconds_total{trace="2", kind="cuda", state="executing"}', values: 1x30 }
      - { series: 'starpu_worker_state_seconds_total{trace="2", kind="cuda", state="sleeping"}', values: 99x30 }
    alert_rule_test:
      - { alertname: StarpuGpusIdle, eval_time: 10m, exp_alerts: [] }
      - alertname: StarpuGpusIdle
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, starpu_job: sick, kind: cuda }
            exp_annotations: { summary: The GPUs of job sick are 5% busy. }

  - name: idle GPUs fire for a job that flushes every twelve minutes, but not for its start-up
    interval: 1m
    input_series:
      - { series: 'starpu_run_info{trace="0", starpu_job="sick"}', values: 1x47 }
      - { series: 'starpu_run_info{trace="1", starpu_job="starting"}', values: 1x47 }
      - { series: 'starpu_trace_seconds_total{trace="0"}', values: 0x11 720x11 1440x11 2160x11 }
      - { series: 'starpu_trace_seconds_total{trace="1"}', values: 0x1 20x45 }
      - { series: 'starpu_worker_state_seconds_total{trace="0", kind="cuda", state="executing"}', values: 0x47 }
      - { series: 'starpu_worker_state_seconds_total{trace="0", kind="cuda", state="sleeping"}', values: 0x11 720x11 1440x11 2160x11 }
      - { series: 'starpu_worker_state_seconds_total{trace="1", kind="cuda", state="executing"}', values: 0x47 }
      - { series: 'starpu_worker_state_seconds_total{trace="1", kind="cuda", state="sleeping"}', values: 0x1 20x45 }
    alert_rule_test:
      - alertname: StarpuGpusIdle
        eval_time: 33m
        exp_alerts:
          - exp_labels: { severity: warning, starpu_job: sick, kind: cuda }
            exp_annotations: { summary: The GPUs of job sick are 0% busy. }

  - name: a slow rank, a time limit that will be missed, and a trace disk that fills
    interval: 1m
    input_series:
      - { series: 'starpu_run_info{trace="0", starpu_job="sick"}', values: 1x30 }
      - { series: 'starpu_run_info{trace="1", starpu_job="well"}', values: 1x30 }
      - { series: 'starpu_run_info{trace="2", starpu_job="full"}', values: 1x30 }
      - { series: 'starpu_job_diagnosis{starpu_job="sick", name="slow_rank"}', values: 1x30 }
      - { series: 'starpu_job_diagnosis{starpu_job="well", name="overhead"}', values: 1x30 }
      - { series: 'starpu_job_diagnosis{starpu_job="ended", name="slow_rank"}', values: 1x30 }
      - { series: 'starpu_job_diagnosis{instance="partial", starpu_job="well", name="slow_rank"}', values: 1x30 }
      - { series: 'starpu_job_ranks_seen{instance="partial", starpu_job="well"}', values: 2x30 }
      - { series: 'starpu_job_ranks_seen{instance="whole", starpu_job="well"}', values: 4x30 }
      - { series: 'starpu_trace_timestamp_seconds{trace="0"}', values: 0+60x30 }
      - { series: 'starpu_trace_timestamp_seconds{trace="1"}', values: 0+60x30 }
      - { series: 'starpu_remaining_low_seconds{trace="0"}', values: 4200-60x30 }
      - { series: 'starpu_remaining_low_seconds{trace="1"}', values: 3000-60x30 }
      - { series: 'starpu_time_limit_timestamp_seconds{trace="0"}', values: 3600x30 }
      - { series: 'starpu_time_limit_timestamp_seconds{trace="1"}', values: 3600x30 }
      - { series: 'fxtail_trace_disk_full_in_seconds{trace="0"}', values: 5000-60x30 }
      - { series: 'fxtail_trace_disk_full_in_seconds{trace="1"}', values: 90000-60x30 }
      - { series: 'fxtail_trace_disk_full{trace="1"}', values: 0x30 }
      - { series: 'fxtail_trace_disk_full{trace="2"}', values: 1x30 }
    alert_rule_test:
      - { alertname: StarpuSlowRank, eval_time: 10m, exp_alerts: [] }
      - { alertname: StarpuJobWillMissTimeLimit, eval_time: 2m, exp_alerts: [] }
      - { alertname: StarpuTraceDiskFilling, eval_time: 2m, exp_alerts: [] }
      - alertname: StarpuSlowRank
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, starpu_job: sick }
            exp_annotations: { summary: One rank of job sick holds the others up. }
      - alertname: StarpuJobWillMissTimeLimit
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, starpu_job: sick }
            exp_annotations: { summary: Job sick will miss its time limit by 10m 0s or more. }
      - alertname: StarpuTraceDiskFilling
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, starpu_job: sick }
            exp_annotations: { summary: "The trace disk of job sick is full, or will be in two hours. See run --keep." }
          - exp_labels: { severity: warning, starpu_job: full }
            exp_annotations: { summary: "The trace disk of job full is full, or will be in two hours. See run --keep." }

  - name: stale data fires; a job that flushes every ten minutes does not, nor a finished one
    interval: 1m
    input_series:
      - { series: 'starpu_run_info{trace="0", starpu_job="sick"}', values: 1x40 }
      - { series: 'starpu_run_info{trace="1", starpu_job="well"}', values: 1x40 }
      - { series: 'starpu_run_info{trace="2", starpu_job="ended"}', values: 1x40 }
      - { series: 'starpu_trace_status{trace="2", status="finished"}', values: 1x40 }
      - { series: 'starpu_trace_timestamp_seconds{trace="0"}', values: 0x40 }
      - { series: 'starpu_trace_timestamp_seconds{trace="1"}', values: 0x9 600x9 1200x9 1800x10 }
      - { series: 'starpu_trace_timestamp_seconds{trace="2"}', values: 0x40 }
    alert_rule_test:
      - { alertname: StarpuDataStale, eval_time: 20m, exp_alerts: [] }
      - alertname: StarpuDataStale
        eval_time: 39m
        exp_alerts:
          - exp_labels: { severity: warning, starpu_job: sick }
            exp_annotations: { summary: "Nothing new is known of job sick. It may hang, or flush rarely." }

  - name: the daemon's faults
    interval: 1m
    input_series:
      - { series: 'up{job="fxtail", instance="sick"}', values: 0x40 }
      - { series: 'up{job="fxtail", instance="well"}', values: 1x40 }
      - { series: 'up{job="other", instance="well"}', values: 0x40 }
      - { series: 'fxtail_heartbeat_timestamp_seconds{instance="sick"}', values: 0x40 }
      - { series: 'fxtail_heartbeat_timestamp_seconds{instance="well"}', values: 0+60x40 }
      - { series: 'fxtail_backlog_bytes{instance="sick", trace="0"}', values: 1073741824x40 }
      - { series: 'fxtail_backlog_bytes{instance="well", trace="0"}', values: 0x25 1073741824x14 }
      - { series: 'fxtail_output_state{instance="sick", state="disk_full"}', values: 1x40 }
      - { series: 'fxtail_output_state{instance="well", state="disk_full"}', values: 0x40 }
      - { series: 'fxtail_output_state{instance="well", state="off"}', values: 1x40 }
      - { series: 'fxtail_stalled_paths{instance="sick"}', values: 2x40 }
      - { series: 'fxtail_stalled_paths{instance="well"}', values: 0x40 }
      - { series: 'starpu_trace_caveat{instance="sick", trace="0", caveat="memory_limit"}', values: 1x40 }
      - { series: 'starpu_trace_caveat{instance="well", trace="0", caveat="layout_uncertain"}', values: 1x40 }
      - { series: 'fxtail_build_info{job="fxtail-push", instance="gone"}', values: 1x10 }
      - { series: 'fxtail_build_info{job="fxtail-push", instance="well"}', values: 1x40 }
      - { series: 'fxtail_hidden_jobs{instance="sick"}', values: 2x40 }
      - { series: 'fxtail_hidden_jobs{instance="well"}', values: 0x40 }
      - { series: 'fxtail_output_total_bytes{instance="sick"}', values: 900x40 }
      - { series: 'fxtail_output_total_bytes{instance="well"}', values: 800x40 }
      - { series: 'fxtail_output_max_total_bytes{instance="sick"}', values: 1000x40 }
      - { series: 'fxtail_output_max_total_bytes{instance="well"}', values: 1000x40 }
      - { series: 'fxtail_omitted_series{instance="sick"}', values: 7x40 }
      - { series: 'fxtail_omitted_series{instance="well"}', values: 0x40 }
      - { series: 'fxtail_disk_free_bytes{instance="filling"}', values: 300-4x40 }
      - { series: 'fxtail_disk_free_bytes{instance="full"}', values: 10x40 }
      - { series: 'fxtail_disk_free_bytes{instance="well"}', values: 300x40 }
      - { series: 'fxtail_disk_size_bytes{instance="filling"}', values: 1000x40 }
      - { series: 'fxtail_disk_size_bytes{instance="full"}', values: 1000x40 }
      - { series: 'fxtail_disk_size_bytes{instance="well"}', values: 1000x40 }
    alert_rule_test:
      - { alertname: FxtailDown, eval_time: 2m, exp_alerts: [] }
      - { alertname: FxtailHung, eval_time: 2m, exp_alerts: [] }
      - { alertname: FxtailBehind, eval_time: 2m, exp_alerts: [] }
      - { alertname: FxtailOutputStopped, eval_time: 2m, exp_alerts: [] }
      - { alertname: FxtailSeriesOmitted, eval_time: 2m, exp_alerts: [] }
      - { alertname: FxtailDiskFilling, eval_time: 2m, exp_alerts: [] }
      - { alertname: FxtailStalled, eval_time: 2m, exp_alerts: [] }
      - { alertname: FxtailShortOfMemory, eval_time: 2m, exp_alerts: [] }
      - { alertname: FxtailHidesJobs, eval_time: 2m, exp_alerts: [] }
      - { alertname: FxtailOutputsAtCap, eval_time: 2m, exp_alerts: [] }
      - alertname: FxtailHidesJobs
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: sick }
            exp_annotations: { summary: fxtail on sick hides jobs from this Prometheus. See scrape_token_file. }
      - alertname: FxtailOutputsAtCap
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: info, instance: sick }
            exp_annotations: { summary: The outputs on sick have reached output.max_total. See output.retention. }
      - alertname: FxtailStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: sick }
            exp_annotations: { summary: A file system does not answer fxtail on sick. Its log names the paths. }
      - alertname: FxtailShortOfMemory
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: info, instance: sick }
            exp_annotations: { summary: Runs on sick have lost detail. See limits.memory. }
      - alertname: FxtailDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: fxtail, instance: sick }
            exp_annotations: { summary: fxtail on sick does not answer. }
          - exp_labels: { severity: warning, job: fxtail-push, instance: gone }
            exp_annotations: { summary: fxtail on gone does not answer. }
      - alertname: FxtailHung
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: sick }
            exp_annotations: { summary: fxtail on sick has stopped decoding. }
      - alertname: FxtailBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: sick }
            exp_annotations: { summary: fxtail on sick is 1GiB behind. }
      - alertname: FxtailOutputStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: sick, state: disk_full }
            exp_annotations: { summary: fxtail on sick cannot write Paje files (disk_full). }
      - alertname: FxtailSeriesOmitted
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: sick }
            exp_annotations: { summary: fxtail on sick leaves series out. See max_series. }
      - alertname: FxtailDiskFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: filling }
            exp_annotations: { summary: "The output disk on filling is nearly full, or will be in two hours." }
          - exp_labels: { severity: warning, instance: full }
            exp_annotations: { summary: "The output disk on full is nearly full, or will be in two hours." }

  - name: ten minutes of trace that arrive in one flush keep their shares and rates
    interval: 1m
    input_series:
      - { series: 'starpu_run_info{trace="0", starpu_job="7"}', values: 1x10 }
      - { series: 'starpu_trace_seconds_total{trace="0"}', values: 6000x8 6600x1 }
      - { series: 'starpu_mpi_sent_bytes_total{trace="0", peer="1"}', values: 12000x8 13200x1 }
      - { series: 'starpu_worker_state_seconds_total{trace="0", kind="cpu", state="executing"}', values: 3000x8 3300x1 }
      - { series: 'starpu_worker_state_seconds_total{trace="0", kind="cpu", state="sleeping"}', values: 3000x8 3300x1 }
      - { series: 'starpu_worker_idle_seconds_total{trace="0", kind="cpu", reason="imbalance"}', values: 3000x8 3300x1 }
    promql_expr_test:
      - expr: sum(starpu_job_kind:starpu_worker_busy:ratio_rate5m)
        eval_time: 10m
        exp_samples: [{ labels: "{}", value: 0.5 }]
      - expr: sum(starpu_job_kind_reason:starpu_worker_idle:ratio_rate5m)
        eval_time: 10m
        exp_samples: [{ labels: "{}", value: 0.5 }]
      - expr: sum(starpu_job:starpu_mpi_sent_bytes_per_second:rate5m)
        eval_time: 10m
        exp_samples: [{ labels: "{}", value: 2 }]
