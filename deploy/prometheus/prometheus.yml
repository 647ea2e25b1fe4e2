rule_files:
  - alerts.yml

scrape_configs:
  - job_name: pcaserve
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/prometheus/pcaserve-read-key
    # Each replica, never the balancer: a replica counts only its own work.
    static_configs:
      - targets: ["pcaserve-1:8000", "pcaserve-2:8000"]
