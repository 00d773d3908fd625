-- An owner's score is the end of its heartbeat, or 0 once it has been taken for dead.
local function heartbeat_end(owners, owner)
  return tonumber(redis.call('ZSCORE', owners, owner) or 0)
end

local function is_registered(owners, owner) return heartbeat_end(owners, owner) > 0 end
