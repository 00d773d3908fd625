#!lua flags=allow-oom
-- Returns a key's value and remaining milliseconds. KEYS: a lease or the marker.
-- It lacks the no-writes flag so that a demoted primary, whose data may be old, refuses it.
return {redis.call('GET', KEYS[1]), redis.call('PTTL', KEYS[1])}
