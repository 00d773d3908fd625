#!lua flags=allow-oom
-- Sets or clears one control together with its flag, and records the change.
-- KEYS: controls, their version, the audit log, and for a switch the flag names and the flag.
-- ARGV: audit entry, audit length, field (or "" to record only), the value that it must have (or
-- ""), its new value (or "" to clear it), and for a switch "on", "off" or "remove", the flag's
-- name, and for "on" the time in ms when the flag ends, or "".
-- Returns the new version, or nil if the control was not as expected.
local controls, version, audit, flag_names, flag = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local field, expected, value, switch = ARGV[3], ARGV[4], ARGV[5], ARGV[6]
if expected ~= '' and redis.call('HGET', controls, field) ~= expected then return nil end

if value ~= '' then
  redis.call('HSET', controls, field, value)
elseif field ~= '' then
  redis.call('HDEL', controls, field)
end
if flag then
  redis.call('DEL', flag)
  redis.call(switch == 'remove' and 'SREM' or 'SADD', flag_names, ARGV[7])
  if switch == 'on' then
    redis.call('HSET', flag, 'boolean', 'true')
    -- Ruby reads only the flag, and no server may be up to lift it.
    if ARGV[8] ~= '' then redis.call('PEXPIREAT', flag, ARGV[8]) end
  end
end
if ARGV[1] ~= '' then
  redis.call('LPUSH', audit, ARGV[1])
  redis.call('LTRIM', audit, 0, ARGV[2] - 1)
end
return redis.call('INCR', version)
