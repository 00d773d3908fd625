CREATE TABLE analytics.builds (`id` UInt64, `project` UInt8) ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 1
INSERT INTO `builds` VALUES (0,0),(1,1),(2,0),(3,1),(4,0),(5,1),(6,0),(7,1),(8,0)
CREATE TABLE analytics.finished (`project` UInt8, `builds` UInt64) ENGINE = SummingMergeTree ORDER BY project SETTINGS index_granularity = 8192
INSERT INTO `finished` VALUES (0,1),(0,4),(1,4)
CREATE TABLE analytics.interlock_old_finished_20270104125047_0387 (`project` UInt8, `builds` UInt64) ENGINE = SummingMergeTree ORDER BY project SETTINGS index_granularity = 8192
CREATE TABLE analytics.interlock_rebuild_d5ed3671_delta_ed1343c4 (`project` UInt8, `builds` UInt64) ENGINE = SummingMergeTree ORDER BY project SETTINGS index_granularity = 8192
INSERT INTO `interlock_rebuild_d5ed3671_delta_ed1343c4` VALUES (0,1)
CREATE TABLE analytics.interlock_rebuild_d5ed3671_piece_187ee546 (`project` UInt8, `builds` UInt64) ENGINE = SummingMergeTree ORDER BY project SETTINGS non_replicated_deduplication_window = 0, index_granularity = 8192
INSERT INTO `interlock_rebuild_d5ed3671_piece_187ee546` VALUES (0,1),(1,1)
CREATE TABLE analytics.interlock_rebuild_d5ed3671_snapshot_40e41d14 (`id` UInt64, `project` UInt8) ENGINE = MergeTree ORDER BY id SETTINGS max_bytes_to_merge_at_max_space_in_pool = 0, index_granularity = 1
INSERT INTO `interlock_rebuild_d5ed3671_snapshot_40e41d14` VALUES (0,0),(1,1),(2,0),(3,1),(4,0),(5,1),(6,0),(7,1)
CREATE TABLE analytics.unfinished (`project` UInt8, `builds` UInt64) ENGINE = SummingMergeTree ORDER BY project SETTINGS index_granularity = 8192
INSERT INTO `unfinished` VALUES (0,1)
CREATE MATERIALIZED VIEW analytics.finished_mv TO analytics.finished (`project` UInt8, `builds` UInt64) AS SELECT project, count() AS builds FROM analytics.builds GROUP BY project
CREATE MATERIALIZED VIEW analytics.interlock_rebuild_d5ed3671_shadow_96cd3b47 TO analytics.interlock_rebuild_d5ed3671_delta_ed1343c4 (`project` UInt8, `builds` UInt64) AS SELECT project, count() AS builds FROM analytics.builds GROUP BY project
CREATE MATERIALIZED VIEW analytics.unfinished_mv TO analytics.unfinished (`project` UInt8, `builds` UInt64) AS SELECT project, count() AS builds FROM analytics.builds GROUP BY project
