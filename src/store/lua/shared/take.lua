-- How many of the next `count` jobs fit in `bytes`, judging by the largest of a sample.
local function fitting(source, count, bytes)
  local least, fit = 8, count
  for _, share in ipairs({1, 0.83, 0.61, 0.47, 0.29, 0.13}) do
    if fit <= least then break end
    local size = #redis.call('LINDEX', source, -math.ceil(count * share))
    fit = math.min(fit, math.floor(bytes / (size + 1)))
  end
  return math.min(count, math.max(fit, least))
end

-- Moves the next `count` jobs of a list into a new batch, the next one first.
local function take(source, count, held, number, batch, queue)
  -- SORT copies without passing payloads through Lua, which is three times as fast. It is in the
  -- @dangerous ACL category, though.
  if count > 1 and redis.acl_check_cmd('SORT', source, 'STORE', batch) then
    redis.call('SORT', source, 'BY', 'nosort', 'DESC', 'LIMIT', 0, count, 'STORE', batch)
    redis.call('LTRIM', source, 0, -count - 1)
  else
    redis.call('RPUSH', batch, unpack(redis.call('RPOP', source, count)))
  end
  redis.call('HSET', held, number, queue)
end
