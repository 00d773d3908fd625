-- Takes jobs out of flight. A job that was settled before, by its holder or by a server that took
-- the holder for dead, is left alone, so a call can be repeated.
-- KEYS: holders, held, then any.
-- ARGV: holder, whether it must be overdue; then for each batch: its key, its number, a count of
-- steps, the steps, and a count of indexes to mark followed by them, or -1 to end the batch.
-- A step is a command, its key, words per job, a count, and that many of (index, words).
-- One with the index "any" belongs to no job.
-- Returns nil if the holder is alive after all, else how many jobs it moved.
-- include arguments
-- include clock
-- include deduplication
local holders, held = KEYS[1], KEYS[2]
local holder, must_be_overdue = read(), read() == '1'
local settled_mark = '\0settled'

if must_be_overdue and tonumber(redis.call('ZSCORE', holders, holder) or 0) > now_ms() then
  return nil
end

-- Besides Redis's commands, a step can free a deduplication key, with or without a further run.
local function apply(command, key, words)
  if command ~= 'free' then
    redis.call(command, key, unpack(words))
  elseif free_key(key, words[1]) and words[2] then
    redis.call('LPUSH', KEYS[tonumber(words[2])], words[3])
    take_key({key = key, jid = words[4], ttl = words[5]})
  end
end

local moved = 0
while has_more() do
  local batch, number, step_count = read_key(), read(), read_number()
  local exists = redis.call('EXISTS', batch) == 1
  local settled = {}
  if exists and step_count > 0 then
    for _, index in ipairs(redis.call('LPOS', batch, settled_mark, 'COUNT', 0)) do
      settled[tostring(index)] = true
    end
  end

  for _ = 1, step_count do
    local command, key, width, count = read(), read_key(), read_number(), read_number()
    local words, size, applies = {}, 0, false
    for entry = position + 1, position + count * (width + 1), width + 1 do
      if exists and not settled[ARGV[entry]] then
        for word = 1, width do words[size + word] = ARGV[entry + word] end
        size, applies = size + width, true
        if ARGV[entry] ~= 'any' then moved = moved + 1 end
      end
    end
    position = position + count * (width + 1)
    if applies then apply(command, key, words) end
  end

  local mark_count = read_number()
  if mark_count < 0 then
    redis.call('DEL', batch)
    redis.call('HDEL', held, number)
  end
  for _ = 1, mark_count do
    local index = read()
    if exists then redis.call('LSET', batch, index, settled_mark) end
  end
end
return moved
