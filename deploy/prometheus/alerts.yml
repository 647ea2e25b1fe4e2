groups:
  - name: pcaserve-service
    rules:
      - alert: PcaserveDown
        expr: absent(up{job="pcaserve"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica can be scraped.

      - alert: PcaserveReplicaDown
        expr: up{job="pcaserve"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: PcaserveDatabaseUnreachable
        expr: sum by (instance) (pcaserve_degraded_workers) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost the database, and refuses writes."

      - alert: PcaserveFailingRequests
        expr: |
          sum(rate(pcaserve_requests_total{route=~"/v[12].*", status=~"5..|429"}[5m]))
            > 0.01 * sum(rate(pcaserve_requests_total{route=~"/v[12].*"}[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests fail or are turned away. The logs give each one's code.

      - alert: PcaserveSlowScoring
        expr: |
          histogram_quantile(0.99, sum by (le) (
            rate(pcaserve_request_duration_seconds_bucket{route="/v1/models/{ref}/score"}[5m])
          )) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of scoring requests take more than a second.

      - alert: PcaserveFitsFailing
        expr: sum(increase(pcaserve_fits_total{outcome="failed"}[30m])) > 1.5
        labels: {severity: warning}
        annotations:
          summary: Fits fail for reasons other than their data. Check memory and scratch space.

      - alert: PcaserveCacheTooSmall
        expr: sum by (instance) (rate(pcaserve_cache_evictions_total[10m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps reloading models. Raise PCASERVE_CACHE_BYTES."

  - name: pcaserve-models
    rules:
      # Expected anomalies follow each request's false-alarm rate, so one rule suits all models.
      # The floor of 20 keeps a few chance flags on a quiet model from counting.
      - alert: PcaserveAnomalyRateHigh
        expr: |
          sum by (model) (increase(pcaserve_anomalies_total[30m]))
            > 5 * sum by (model) (increase(pcaserve_expected_anomalies_total[30m]))
            > 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} flags over five times the share of rows that it promised."
