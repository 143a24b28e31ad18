# A Prometheus that scrapes nothing, and takes what `--push` sends. Start it with
# --web.enable-remote-write-receiver.
global:
  evaluation_interval: 15s

rule_files:
  - rules.yml
  - alerts.yml
