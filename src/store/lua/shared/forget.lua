-- What a deleted job leaves behind: its deduplication key and its cursor.
local function read_traces()
  local claim = read_claim()
  return {claim = claim, cursor = read_key()}
end

local function forget(traces)
  if traces.claim then free_key(traces.claim.key, traces.claim.jid) end
  if traces.cursor then redis.call('DEL', traces.cursor) end
end
