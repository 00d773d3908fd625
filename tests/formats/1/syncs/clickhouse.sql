CREATE TABLE analytics.sent (`id` UInt8, `note` String) ENGINE = MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 1000, index_granularity = 8192
CREATE TABLE analytics.unsent (`id` UInt8, `note` String) ENGINE = MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 1000, index_granularity = 8192
INSERT INTO `unsent` VALUES (1,'synced')
