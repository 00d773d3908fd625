#!lua flags=allow-oom
-- Records a holder's trial. KEYS: held. ARGV: "batch:index:alone" or "batch:index:shared".
return redis.call('HSET', KEYS[1], 'trial', ARGV[1])
