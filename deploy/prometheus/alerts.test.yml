rule_files:
  - alerts.yml

tests:
  - name: only a sustained rate far above a model's own promise counts
    interval: 1m
    input_series:
      - {series: 'pcaserve_anomalies_total{model="leaking", instance="a"}', values: 0+1x30 130+100x30}
      - {series: 'pcaserve_anomalies_total{model="leaking", instance="b"}', values: 0+1x61}
      - {series: 'pcaserve_expected_anomalies_total{model="leaking", instance="a"}', values: 0+1x61}
      - {series: 'pcaserve_expected_anomalies_total{model="leaking", instance="b"}', values: 0+1x61}
      - {series: 'pcaserve_anomalies_total{model="lenient"}', values: 0+200x61}
      - {series: 'pcaserve_expected_anomalies_total{model="lenient"}', values: 0+100x61}
      - {series: 'pcaserve_anomalies_total{model="quiet"}', values: 0+0.2x61}
      - {series: 'pcaserve_expected_anomalies_total{model="quiet"}', values: 0+0.01x61}
    alert_rule_test:
      - {alertname: PcaserveAnomalyRateHigh, eval_time: 35m}
      - alertname: PcaserveAnomalyRateHigh
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, model: leaking}
            exp_annotations:
              summary: leaking flags over five times the share of rows that it promised.

  - name: one replica goes, then the other
    interval: 1m
    input_series:
      - {series: 'up{job="pcaserve", instance="a"}', values: 1 0x20}
      - {series: 'up{job="pcaserve", instance="b"}', values: 1x10 0x10}
    alert_rule_test:
      - {alertname: PcaserveReplicaDown, eval_time: 3m}
      - alertname: PcaserveReplicaDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: pcaserve, instance: a}
            exp_annotations: {summary: a cannot be scraped.}
      - {alertname: PcaserveDown, eval_time: 8m}
      - alertname: PcaserveDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica can be scraped.}

  - name: a blip of the database passes, an outage does not
    interval: 1m
    input_series:
      - {series: 'pcaserve_degraded_workers{instance="a"}', values: 0 1 0 0 1 1 1}
    alert_rule_test:
      - {alertname: PcaserveDatabaseUnreachable, eval_time: 1m}
      - alertname: PcaserveDatabaseUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a has lost the database, and refuses writes."}

  - name: bad input and failed probes are not failures of the service
    interval: 1m
    input_series:
      - {series: 'pcaserve_requests_total{route="/v1/models", status="200"}', values: 0+100x40}
      - {series: 'pcaserve_requests_total{route="/v1/models", status="422"}', values: 0+50x40}
      - {series: 'pcaserve_requests_total{route="/readyz", status="503"}', values: 0+20x40}
      - {series: 'pcaserve_requests_total{route="/v1/models", status="503"}', values: 0x20 5+5x19}
      - {series: 'pcaserve_fits_total{outcome="refused"}', values: 0+1x40}
      - {series: 'pcaserve_fits_total{outcome="failed"}', values: 0x20 1+1x19}
    alert_rule_test:
      - {alertname: PcaserveFailingRequests, eval_time: 19m}
      - {alertname: PcaserveFitsFailing, eval_time: 19m}
      - alertname: PcaserveFailingRequests
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Over 1% of requests fail or are turned away. The logs give each one's code.
      - alertname: PcaserveFitsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Fits fail for reasons other than their data. Check memory and scratch space.

  - name: the cache starts to thrash, and scoring slows down
    interval: 1m
    input_series:
      - {series: 'pcaserve_cache_evictions_total{instance="a"}', values: 0+1x20 600+600x39}
      - series: pcaserve_request_duration_seconds_bucket{route="/v1/models/{ref}/score", le="1.0"}
        values: 0+100x20 2090+90x39
      - series: pcaserve_request_duration_seconds_bucket{route="/v1/models/{ref}/score", le="5.0"}
        values: 0+100x60
      - series: pcaserve_request_duration_seconds_bucket{route="/v1/models/{ref}/score", le="+Inf"}
        values: 0+100x60
    alert_rule_test:
      - {alertname: PcaserveCacheTooSmall, eval_time: 19m}
      - {alertname: PcaserveSlowScoring, eval_time: 19m}
      - alertname: PcaserveCacheTooSmall
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a keeps reloading models. Raise PCASERVE_CACHE_BYTES.}
      - alertname: PcaserveSlowScoring
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over 1% of scoring requests take more than a second.}
