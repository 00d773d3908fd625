#!lua flags=no-writes
-- Looks for what jobs have outside their payloads.
-- KEYS: any. ARGV: the effects that each job would have if it were gone.
-- Returns, for each thing that a job has: the job's position from 0 and the key; for a
-- deduplication key, its value and its milliseconds to live too.
-- include effects
local found, job = {}, 0
while has_more() do
  for _, effect in ipairs(read_effects()) do
    local kind, key, jid = unpack(effect)
    local value = kind == 'free' and value_if_held(key, jid)
    if value then found[#found + 1] = {job, key, value, redis.call('PTTL', key)} end
    if kind == 'delete' and redis.call('EXISTS', key) == 1 then found[#found + 1] = {job, key} end
  end
  job = job + 1
end
return found
