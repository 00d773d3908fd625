#!lua
-- Puts jobs back, and counts them in the same step, so that none is added twice.
-- KEYS: the run's progress, queues, then any. ARGV: seconds to keep the progress; then for each job
-- its number in the file, its target, its score or "", its queue's name and its payload; its
-- deduplication key and, unless that is 0, a value and milliseconds; its cursor's key and, unless
-- that is 0, seconds, a count of words and those words.
-- Returns how many it added.
-- include arguments
-- include add_job
local progress, queues, lifetime = KEYS[1], KEYS[2], read()
local last, added = tonumber(redis.call('HGET', progress, 'last')) or 0, 0

local function import_next()
  local number, target, score, queue, payload = read_number(), read_key(), read(), read(), read()
  local key = read_key()
  local value, ms = key and read(), key and read()
  local cursor = read_key()
  local seconds, fields = cursor and read(), {}
  for word = 1, cursor and read_number() or 0 do fields[word] = read() end
  if number <= last then return end

  add_job(queues, target, score, queue, payload)
  last, added = number, added + 1
  -- Whatever is there already is newer.
  if key then redis.call('SET', key, value, 'PX', ms, 'NX') end
  if cursor and redis.call('EXISTS', cursor) == 0 then
    for word = 1, #fields, 2 do redis.call('HSET', cursor, fields[word], fields[word + 1]) end
    redis.call('EXPIRE', cursor, seconds)
  end
end

-- A script that fails is not undone, so the jobs before a refused one are counted too.
local succeeded, failure = pcall(function()
  while has_more() do import_next() end
end)
redis.call('HSET', progress, 'last', last)
redis.call('HINCRBY', progress, 'jobs', added)
redis.call('EXPIRE', progress, lifetime)
if not succeeded then return redis.error_reply(type(failure) == 'table' and failure.err or failure) end
return added
