#!lua flags=allow-oom
-- Deletes a lease if it has this UUID. KEYS: the lease. ARGV: UUID. Returns 1 if it did.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])
