#!lua flags=allow-oom
-- The heartbeat in a shard of a Cluster. KEYS: holders. ARGV: holder, timeout in ms.
-- include clock
-- include renew
return renew(KEYS[1], ARGV[1], ARGV[2])
