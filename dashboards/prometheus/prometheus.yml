# A Prometheus for a cluster with one fxtail on each node. add-to-prometheus.sh adds the same to one
# that is there already.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml
  - alerts.yml

scrape_configs:
  # The alert FxtailDown looks for this name.
  - job_name: fxtail
    # Prometheus rereads the list of nodes when it changes.
    file_sd_configs:
      - files: [nodes.yml]
    relabel_configs:
      # The node's name alone, without the port.
      - source_labels: [__address__]
        regex: '(.+):\d+'
        target_label: instance
    # The daemons' scrape_token_file. They refuse a scrape without it, unless they have open_metrics.
    # authorization:
    #   credentials_file: /etc/prometheus/fxtail/token
    # For daemons with a tls_certificate:
    # scheme: https
    # tls_config:
    #   ca_file: /etc/prometheus/fxtail-ca.pem
