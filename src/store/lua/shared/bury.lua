-- include oversized

-- A payload past the limit goes to dead without leaving Redis, because no server may have the
-- memory for it. Returns whether the caller has to remove it from where it was.
local function bury_if_oversized(job, dead)
  if #job <= max_payload_bytes then return false end
  redis.call('ZADD', dead, now_ms() / 1000, job)
  return true
end
