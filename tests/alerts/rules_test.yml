# For `promtool test rules`. An entry without exp_alerts expects silence.
rule_files: [../../packaging/prometheus/alerts.yml]
tests:
  - name: a restart is not an outage
    interval: 1m
    input_series:
      - series: up{job="interlock", instance="a"}
        values: 1 0 0 1x6 0x10
      - series: up{job="interlock", instance="b"}
        values: 1x20
    alert_rule_test:
      - alertname: InterlockDown
        eval_time: 8m
      - alertname: InterlockDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: interlock, instance: a}
            exp_annotations:
              summary: a has been away for 5 minutes.

  - name: no server is scraped at all
    interval: 1m
    alert_rule_test:
      - alertname: InterlockDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: interlock}
            exp_annotations:
              summary: Every Interlock process has been away for 5 minutes.

  - name: Redis goes away
    interval: 1m
    input_series:
      - series: interlock_redis_up{job="interlock", instance="a"}
        values: 1 1 0 0 0
    alert_rule_test:
      - alertname: InterlockRedisUnreachable
        eval_time: 2m
      - alertname: InterlockRedisUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: interlock, instance: a}
            exp_annotations:
              summary: a cannot reach Redis, and runs no jobs.

  - name: a server is impaired, and another has only lost Redis
    interval: 1m
    input_series:
      - series: interlock_problems{job="interlock", instance="a"}
        values: 0 1x9
      - series: interlock_problems{job="interlock", instance="b"}
        values: 0 3x9
      - series: interlock_redis_up{job="interlock", instance="b"}
        values: 1 0x9
    alert_rule_test:
      - alertname: InterlockServerImpaired
        eval_time: 4m
      - alertname: InterlockServerImpaired
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, instance: a}
            exp_annotations:
              summary: a cannot do a part of its work.

  - name: Redis loses data
    interval: 1m
    input_series:
      - series: interlock_redis_data_losses_total{job="interlock", instance="a"}
        values: 0x4 1x30
    alert_rule_test:
      - alertname: InterlockRedisLostData
        eval_time: 4m
      - alertname: InterlockRedisLostData
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: interlock}
            exp_annotations:
              summary: Redis has lost data, and with it any jobs that no server held.
      - alertname: InterlockRedisLostData
        eval_time: 30m

  - name: a class stays unknown for longer than a deploy takes
    interval: 1m
    input_series:
      - series: interlock_jobs_postponed_total{job="interlock", instance="a", worker="Deployed"}
        values: 0+9x8 72x22
      - series: interlock_jobs_postponed_total{job="interlock", instance="a", worker="Forgotten"}
        values: 0+9x30
    alert_rule_test:
      - alertname: InterlockJobsPostponed
        eval_time: 15m
      - alertname: InterlockJobsPostponed
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, worker: Forgotten}
            exp_annotations:
              summary: Jobs of Forgotten have been postponed for 20 minutes.

  - name: the first event of a counter fires, and so does a later one
    interval: 1m
    input_series:
      - series: interlock_jobs_recovered_total{job="interlock", instance="a"}
        values: _x5 3x34 4x10
    alert_rule_test:
      - alertname: InterlockServerDied
        eval_time: 4m
      - alertname: InterlockServerDied
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock}
            exp_annotations:
              summary: A server died or froze, and its jobs were put back in their queues.
      - alertname: InterlockServerDied
        eval_time: 30m
      - alertname: InterlockServerDied
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock}
            exp_annotations:
              summary: A server died or froze, and its jobs were put back in their queues.

  - name: a replica stalls once
    interval: 1m
    input_series:
      - series: interlock_unconfirmed_pushes_total{job="interlock", instance="a"}
        values: _x5 1x30
    alert_rule_test:
      - alertname: InterlockPushesUnconfirmed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock}
            exp_annotations:
              summary: A Redis replica did not confirm new jobs, so a failover could lose them.
      - alertname: InterlockPushesUnconfirmed
        eval_time: 30m

  - name: two servers see one late queue
    interval: 1m
    input_series:
      - series: sidekiq_queue_latency_seconds{job="interlock", instance="a", name="mail"}
        values: 0+60x20
      - series: sidekiq_queue_latency_seconds{job="interlock", instance="b", name="mail"}
        values: 0+60x20
      - series: sidekiq_queue_latency_seconds{job="interlock", instance="a", name="images"}
        values: 5x20
    alert_rule_test:
      - alertname: InterlockQueueLate
        eval_time: 9m
      - alertname: InterlockQueueLate
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, name: mail}
            exp_annotations:
              summary: The oldest job in mail has waited 12m 0s.

  - name: one class fails often, and another seldom
    interval: 1m
    input_series:
      - series: sidekiq_jobs_failed_total{job="interlock", instance="a", worker="Bad"}
        values: 0+25x30
      - series: sidekiq_jobs_completion_seconds_count{job="interlock", instance="a", worker="Bad", job_status="fail"}
        values: 0+25x30
      - series: sidekiq_jobs_completion_seconds_count{job="interlock", instance="a", worker="Bad", job_status="done"}
        values: 0+75x30
      - series: sidekiq_jobs_failed_total{job="interlock", instance="a", worker="Good"}
        values: 0+1x30
      - series: sidekiq_jobs_completion_seconds_count{job="interlock", instance="a", worker="Good", job_status="done"}
        values: 0+100x30
    alert_rule_test:
      - alertname: InterlockJobsFailing
        eval_time: 10m
      - alertname: InterlockJobsFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, worker: Bad}
            exp_annotations:
              summary: 25% of the runs of Bad fail.

  - name: a job dies, and a restart resets the counter
    interval: 1m
    input_series:
      - series: sidekiq_jobs_dead_total{job="interlock", instance="a", worker="Bad"}
        values: 0x19 1x19 0x10
    alert_rule_test:
      - alertname: InterlockJobsDead
        eval_time: 10m
      - alertname: InterlockJobsDead
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, worker: Bad}
            exp_annotations:
              summary: Jobs of Bad went to the dead set.
      - alertname: InterlockJobsDead
        eval_time: 45m

  - name: only the limits of the dead set count
    interval: 1m
    input_series:
      - series: interlock_jobs_removed_total{job="interlock", instance="a", reason="deduplicated"}
        values: 0+9x40
      - series: interlock_jobs_removed_total{job="interlock", instance="a", reason="dead_limit"}
        values: _x20 1x20
    alert_rule_test:
      - alertname: InterlockDeadJobsDeleted
        eval_time: 15m
      - alertname: InterlockDeadJobsDeleted
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock}
            exp_annotations:
              summary: The dead set is past its limits, and its oldest jobs are being deleted.

  - name: a switch is forgotten, and a pause is lifted in time
    interval: 1m
    input_series:
      - series: sidekiq_jobs_skipped_total{job="interlock", instance="a", worker="Export", action="dropped"}
        values: 0+1x130
      - series: interlock_jobs_paused_total{job="interlock", instance="a", worker="Load"}
        values: 0+1x30 30x100
    alert_rule_test:
      - alertname: InterlockClassHeldBack
        eval_time: 1h
      - alertname: InterlockClassHeldBack
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, worker: Export}
            exp_annotations:
              summary: Jobs of Export have been dropped, deferred or parked for 2 hours.

  - name: a pause is forgotten
    interval: 1m
    input_series:
      - series: interlock_jobs_paused_total{job="interlock", instance="a", worker="Load"}
        values: 0+1x130
    alert_rule_test:
      - alertname: InterlockClassHeldBack
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, worker: Load}
            exp_annotations:
              summary: Jobs of Load have been dropped, deferred or parked for 2 hours.

  - name: the relay stops
    interval: 1m
    input_series:
      - series: interlock_outbox_oldest_job_seconds{job="interlock", instance="a"}
        values: 0+60x10
      - series: interlock_outbox_parked_jobs{job="interlock", instance="a"}
        values: 0 0 2x10
    alert_rule_test:
      - alertname: InterlockOutboxLate
        eval_time: 5m
      - alertname: InterlockOutboxLate
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: interlock}
            exp_annotations:
              summary: A committed job has waited 8m 0s to reach Redis.
      - alertname: InterlockOutboxJobsParked
        eval_time: 1m
      - alertname: InterlockOutboxJobsParked
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock}
            exp_annotations:
              summary: "Jobs in the outbox that Redis can never take: 2."

  - name: one server loses PostgreSQL, and another never had an outbox
    interval: 1m
    input_series:
      - series: interlock_outbox_relayed_jobs_total{job="interlock", instance="a"}
        values: 7x20
      - series: interlock_outbox_waiting_jobs{job="interlock", instance="a"}
        values: 0x9 stale
      - series: interlock_outbox_relayed_jobs_total{job="interlock", instance="b"}
        values: 0x20
    alert_rule_test:
      - alertname: InterlockPostgresUnreachable
        eval_time: 9m
      - alertname: InterlockPostgresUnreachable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: interlock, instance: a}
            exp_annotations:
              summary: a cannot read the outbox.

  - name: a sync is stuck
    interval: 1m
    input_series:
      - series: interlock_clickhouse_sync_lag_seconds{job="interlock", instance="a", sync="orders"}
        values: 0+60x25
      - series: interlock_clickhouse_sync_failing{job="interlock", instance="a", sync="orders"}
        values: 1x25
      - series: interlock_clickhouse_sync_rejected_rows{job="interlock", instance="a", sync="orders"}
        values: 3x25
      - series: interlock_clickhouse_sync_open_batches{job="interlock", instance="a", sync="orders"}
        values: 1x25
    alert_rule_test:
      - alertname: InterlockSyncLate
        eval_time: 4m
      - alertname: InterlockSyncLate
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, sync: orders}
            exp_annotations:
              summary: "The sync orders has not caught up for 22m 0s."
      - alertname: InterlockSyncFailing
        eval_time: 4m
      - alertname: InterlockSyncFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, sync: orders}
            exp_annotations:
              summary: "The sync orders has been failing for 10 minutes."
      - alertname: InterlockSyncRowsRejected
        eval_time: 4m
      - alertname: InterlockSyncRowsRejected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, sync: orders}
            exp_annotations:
              summary: "Rows that the sync orders has set aside: 3."
      - alertname: InterlockSyncBatchOpen
        eval_time: 4m
      - alertname: InterlockSyncBatchOpen
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, sync: orders}
            exp_annotations:
              summary: "The sync orders has had an open batch for 15 minutes."

  - name: a conflict lasts
    interval: 1m
    input_series:
      - series: interlock_claim_conflicts{job="interlock", instance="a"}
        values: 3x20
    alert_rule_test:
      - alertname: InterlockClaimConflicts
        eval_time: 10m
      - alertname: InterlockClaimConflicts
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock}
            exp_annotations:
              summary: "Values that rows hold and cannot claim: 3."

  - name: a large release of claims waits for an operator
    interval: 1m
    input_series:
      - series: interlock_claim_reconciliation_stopped{job="interlock", instance="a"}
        values: 1x10
    alert_rule_test:
      - alertname: InterlockClaimReconciliationStopped
        eval_time: 4m
      - alertname: InterlockClaimReconciliationStopped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock}
            exp_annotations:
              summary: A cell's database lacks the rows of many of its claims.

  - name: one rebuild stays stopped, and another fails once
    interval: 1m
    input_series:
      - series: interlock_clickhouse_rebuild_stopped{job="interlock", instance="a", view="daily_mv"}
        values: 1x30
      - series: interlock_clickhouse_rebuild_stopped{job="interlock", instance="a", view="users_mv"}
        values: 1x9 0x20
    alert_rule_test:
      - alertname: InterlockClickHouseRebuildStopped
        eval_time: 20m
      - alertname: InterlockClickHouseRebuildStopped
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock, view: daily_mv}
            exp_annotations:
              summary: "The rebuild of the view daily_mv has stopped."

  - name: the Topology Service is in trouble
    interval: 1m
    input_series:
      - series: interlock_topology_database_up{job="interlock", instance="a"}
        values: 1 1 0 0 0
      - series: interlock_topology_oldest_lease_seconds{job="interlock", instance="b"}
        values: 0+60x25
    alert_rule_test:
      - alertname: InterlockTopologyDatabaseUnreachable
        eval_time: 1m
      - alertname: InterlockTopologyDatabaseUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: interlock, instance: a}
            exp_annotations:
              summary: The Topology Service at a cannot reach PostgreSQL.
      - alertname: InterlockTopologyLeaseStuck
        eval_time: 15m
      - alertname: InterlockTopologyLeaseStuck
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, job: interlock}
            exp_annotations:
              summary: A cell has left a lease on claims open for 22m 0s.
