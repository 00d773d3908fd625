#!lua flags=no-writes
-- Reads what a process is running. Ruby's entries hold whole payloads, however large.
-- KEYS: its hash, and the one that Sidekiq up to 6.4.1 writes. ARGV: a budget in bytes.
-- Returns the key that it read, and each thread with its entry, or with nil if that did not fit.
local key = redis.call('EXISTS', KEYS[1]) == 1 and KEYS[1] or KEYS[2]
local entries, budget = {}, tonumber(ARGV[1])
for index, thread in ipairs(redis.call('HKEYS', key)) do
  local size = redis.call('HSTRLEN', key, thread)
  local fits = size <= budget
  if fits then budget = budget - size end
  entries[index] = {thread, fits and redis.call('HGET', key, thread)}
end
return {key, entries}
