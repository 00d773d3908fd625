#!lua flags=allow-oom
-- Records an owner's trial. KEYS: owned. ARGV: "list:index:alone" or "list:index:shared".
return redis.call('HSET', KEYS[1], 'trial', ARGV[1])
