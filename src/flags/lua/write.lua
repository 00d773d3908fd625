#!lua flags=allow-oom
-- Changes one flag, even on a full Redis, where a drop switch may be the remedy.
-- KEYS: the set of names, the flag. ARGV: its name, action, field, value.
-- Returns 0 if the key holds something that is not a flag.
local names, flag = KEYS[1], KEYS[2]
local name, action, field, value = unpack(ARGV)

local kind = redis.call('TYPE', flag).ok
if kind ~= 'none' and (kind ~= 'hash' or redis.call('SISMEMBER', names, name) == 0) then
  return 0
end

redis.call(action == 'remove' and 'SREM' or 'SADD', names, name)
if action == 'remove' or action == 'replace' then
  redis.call('DEL', flag)
end
-- It may be the flag of a `drop --for`.
if redis.call('PTTL', flag) > 0 then redis.call('PERSIST', flag) end
if action == 'unset' then
  redis.call('HDEL', flag, field)
elseif field ~= '' then
  redis.call('HSET', flag, field, value)
end
return 1
