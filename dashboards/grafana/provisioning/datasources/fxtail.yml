# Copy to /etc/grafana/provisioning/datasources/, unless Grafana knows your Prometheus already.
apiVersion: 1
datasources:
  - name: Prometheus (fxtail)
    uid: fxtail-prometheus
    type: prometheus
    access: proxy
    url: http://localhost:9090
    jsonData:
      # The scrape interval, from which Grafana works out $__rate_interval.
      timeInterval: 15s
