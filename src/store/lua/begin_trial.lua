#!lua flags=allow-oom
-- Records which suspect a holder is about to run alone. KEYS: held. ARGV: "batch:index".
return redis.call('HSET', KEYS[1], 'trial', ARGV[1])
