# Copy to /etc/grafana/provisioning/dashboards/.
apiVersion: 1
providers:
  - name: fxtail
    type: file
    folder: StarPU
    options:
      # Where the package puts the JSON files.
      path: /usr/share/fxtail/dashboards/grafana
