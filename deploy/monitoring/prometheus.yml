# Merge this into your Prometheus's config. Each watcher needs 'metrics-listen = 0.0.0.0:9401'.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: jitscope
    static_configs:
      - targets: ["127.0.0.1:9401"]

  # For the DaemonSet, and a Prometheus in its cluster:
  # - job_name: jitscope
  #   kubernetes_sd_configs: [{role: pod, namespaces: {names: [jitscope]}}]
  #   relabel_configs:
  #     - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
  #     - {source_labels: [__meta_kubernetes_pod_node_name], target_label: instance}
