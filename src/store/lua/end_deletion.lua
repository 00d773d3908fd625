#!lua flags=allow-oom
-- Gives up a deletion's lock and its copy, unless another one has them by now.
-- KEYS: the lock, the copy, the count of returned jobs. ARGV: the deletion.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.pcall('UNLINK', KEYS[2])
return redis.call('DEL', KEYS[1], KEYS[3])
