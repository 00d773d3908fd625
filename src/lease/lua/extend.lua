#!lua flags=allow-oom
-- Makes a lease last at least that long. KEYS: the lease. ARGV: UUID, milliseconds.
-- Returns 1 if it has this UUID. A renewal that arrives late must not shorten a later one.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('PEXPIRE', KEYS[1], ARGV[2], 'GT')
return 1
