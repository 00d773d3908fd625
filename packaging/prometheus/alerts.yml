# Prometheus alerts for Interlock. docs/incidents.md says what to do about each.
# They expect the servers, and any Topology Service, to be scraped as the job "interlock".
#
# Counters appear with their first event, which increase() cannot see. Rules about rare events
# therefore also fire for a counter that is new.
groups:
  - name: interlock-servers
    rules:
      - alert: InterlockDown
        expr: up{job="interlock"} == 0 or absent(up{job="interlock"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ or $labels.instance "Every Interlock process" }} has been away for 5 minutes.'

      - alert: InterlockRedisUnreachable
        expr: interlock_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis, and runs no jobs."

      - alert: InterlockServerImpaired
        expr: interlock_problems > 0 unless interlock_redis_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot do a part of its work."

      - alert: InterlockRedisLostData
        expr: sum by (job) (increase(interlock_redis_data_losses_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Redis has lost data, and with it any jobs that no server held.

      - alert: InterlockServerDied
        expr: |
          sum by (job) (
            increase(interlock_jobs_recovered_total[15m]) > 0
            or interlock_jobs_recovered_total unless interlock_jobs_recovered_total offset 15m
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A server died or froze, and its jobs were put back in their queues.

      - alert: InterlockPushesUnconfirmed
        expr: |
          sum by (job) (
            increase(interlock_unconfirmed_pushes_total[15m]) > 0
            or interlock_unconfirmed_pushes_total unless interlock_unconfirmed_pushes_total offset 15m
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A Redis replica did not confirm new jobs, so a failover could lose them.

  - name: interlock-jobs
    rules:
      - alert: InterlockJobsPostponed
        expr: sum by (job, worker) (increase(interlock_jobs_postponed_total[5m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "Jobs of {{ $labels.worker }} have been postponed for 20 minutes."

      - alert: InterlockQueueLate
        expr: max by (job, name) (sidekiq_queue_latency_seconds{job="interlock"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The oldest job in {{ $labels.name }} has waited {{ $value | humanizeDuration }}."

      - alert: InterlockJobsFailing
        expr: |
          sum by (job, worker) (rate(sidekiq_jobs_failed_total{job="interlock"}[10m]))
          / sum by (job, worker) (rate(sidekiq_jobs_completion_seconds_count{job="interlock"}[10m]))
          > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the runs of {{ $labels.worker }} fail."

      - alert: InterlockJobsDead
        expr: |
          sum by (job, worker) (
            increase(sidekiq_jobs_dead_total{job="interlock"}[15m]) > 0
            or sidekiq_jobs_dead_total{job="interlock"} unless sidekiq_jobs_dead_total offset 15m
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "Jobs of {{ $labels.worker }} went to the dead set."

      - alert: InterlockDeadJobsDeleted
        expr: |
          sum by (job) (
            increase(interlock_jobs_removed_total{reason="dead_limit"}[15m]) > 0
            or interlock_jobs_removed_total{reason="dead_limit"}
              unless interlock_jobs_removed_total offset 15m
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: The dead set is past its limits, and its oldest jobs are being deleted.

      - alert: InterlockClassHeldBack
        expr: |
          sum by (job, worker) (
            rate(sidekiq_jobs_skipped_total{job="interlock"}[15m])
            or rate(interlock_jobs_paused_total[15m])
          ) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Jobs of {{ $labels.worker }} have been dropped, deferred or parked for 2 hours."

  - name: interlock-outbox
    rules:
      - alert: InterlockOutboxLate
        expr: max by (job) (interlock_outbox_oldest_job_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A committed job has waited {{ $value | humanizeDuration }} to reach Redis."

      - alert: InterlockOutboxJobsParked
        expr: max by (job) (interlock_outbox_parked_jobs) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Jobs in the outbox that Redis can never take: {{ $value }}."

      - alert: InterlockPostgresUnreachable
        # The gauge is missing also where the outbox was never installed.
        expr: |
          (interlock_outbox_relayed_jobs_total unless interlock_outbox_waiting_jobs)
          and last_over_time(interlock_outbox_waiting_jobs[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the outbox."

  - name: interlock-clickhouse
    rules:
      - alert: InterlockClickHouseRebuildStopped
        expr: max by (job, view) (max_over_time(interlock_clickhouse_rebuild_stopped[10m])) > 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: "The rebuild of the view {{ $labels.view }} has stopped."

      - alert: InterlockSyncLate
        expr: max by (job, sync) (interlock_clickhouse_sync_lag_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The sync {{ $labels.sync }} has not caught up for {{ $value | humanizeDuration }}."

      - alert: InterlockSyncFailing
        expr: max by (job, sync) (interlock_clickhouse_sync_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The sync {{ $labels.sync }} has been failing for 10 minutes."

      - alert: InterlockSyncRowsRejected
        expr: max by (job, sync) (interlock_clickhouse_sync_rejected_rows) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Rows that the sync {{ $labels.sync }} has set aside: {{ $value }}."

      - alert: InterlockSyncBatchOpen
        expr: max by (job, sync) (interlock_clickhouse_sync_open_batches) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The sync {{ $labels.sync }} has had an open batch for 15 minutes."

  - name: interlock-cells
    rules:
      - alert: InterlockClaimConflicts
        expr: max by (job) (interlock_claim_conflicts) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Values that rows hold and cannot claim: {{ $value }}."

      - alert: InterlockClaimReconciliationStopped
        expr: max by (job) (interlock_claim_reconciliation_stopped) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A cell's database lacks the rows of many of its claims.

      - alert: InterlockTopologyDatabaseUnreachable
        expr: interlock_topology_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The Topology Service at {{ $labels.instance }} cannot reach PostgreSQL."

      - alert: InterlockTopologyLeaseStuck
        expr: max by (job) (interlock_topology_oldest_lease_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A cell has left a lease on claims open for {{ $value | humanizeDuration }}."
