#!lua flags=allow-oom
-- The heartbeat in a shard of a Cluster. KEYS: those of renew. ARGV: owner, timeout in ms.
-- include renew
return renew(ARGV[1], tonumber(ARGV[2]))
