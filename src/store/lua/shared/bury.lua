-- include clock
-- include oversized

-- For a job that cannot be read, and so has no effects. It goes to dead with every byte.
local function bury(job, dead, seconds) redis.call('ZADD', dead, seconds, job) end

-- A payload past the limit goes to dead without leaving Redis, because no server may have the
-- memory for it. Returns whether the caller has to remove it from where it was.
local function bury_if_oversized(job, dead)
  if #job > max_payload_bytes then bury(job, dead, now_ms() / 1000) end
  return #job > max_payload_bytes
end
