# Prometheus alert rules, for a scrape job named `forage`.
groups:
  - name: forage
    rules:
      - alert: ForageDown
        expr: up{job="forage"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot read this server's metrics.
      - alert: ForageDatabaseAway
        expr: forage_database_away == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: PostgreSQL cannot be reached. Writes get 503 and recommendations go on.
      - alert: ForageDiskFull
        expr: increase(forage_requests_failed_total{status="507"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Writes are refused and recommendations go on. Free some space and it recovers.
      - alert: ForageOverloaded
        expr: rate(forage_requests_failed_total{status="503"}[5m]) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requests get 503. Add a replica or cores, unless the database is away.
      - alert: ForageFailing
        expr: increase(forage_requests_failed_total{status="500"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A request got 500. The log says why.
      - alert: ForageLimitingPages
        expr: rate(forage_requests_failed_total{status="429"}[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Web pages get 429. Check that FORAGE_PROXIES is right, and then the rates.
      - alert: ForageBackgroundFailing
        expr: increase(forage_background_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Writing, saving or learning failed. The log says why.
      - alert: ForageLosingSlates
        expr: increase(forage_slates_lost_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Recommendations could not be logged, so they are not learned from.
      - alert: ForageClicksStopped
        expr: forage_clicks_stopped == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Slates are served and no clicks arrive. Your feed of events is probably broken.
      - alert: ForageModelDamaged
        expr: forage_model_damaged == 1
        labels: {severity: warning}
        annotations:
          summary: The saved model could not be read, so an earlier one serves. Check the disk.
      - alert: ForageModelsGettingWorse
        expr: increase(forage_retrains_total{outcome="worse"}[1d]) >= 3
        labels: {severity: warning}
        annotations:
          summary: New models keep losing to the one in service. Something in the log is spoiling them.
      - alert: ForageOddEvents
        expr: sum without (kind) (rate(forage_event_warnings_total{kind!="ignored_type"}[30m])) > 0.1 * rate(forage_events_received_total[30m])
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the events look like mistakes. The answers to their batches say which.
