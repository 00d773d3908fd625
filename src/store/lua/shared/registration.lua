-- A holder's score is the end of its heartbeat, or 0 once it has been taken for dead.
local function heartbeat_end(holders, holder)
  return tonumber(redis.call('ZSCORE', holders, holder) or 0)
end

local function is_registered(holders, holder) return heartbeat_end(holders, holder) > 0 end
