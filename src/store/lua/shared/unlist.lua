-- Forgets a parked queue that is empty, and its class if that was the last.
local function unlist(index, name, parked_classes, class_id)
  if redis.call('ZREM', index, name) == 1 and redis.call('EXISTS', index) == 0 then
    redis.pcall('SREM', parked_classes, class_id)
  end
end
