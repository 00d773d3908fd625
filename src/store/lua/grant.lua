#!lua flags=allow-oom
-- The first half of admit.lua, for a Cluster, where a limit is not in the slot of its lots.
-- KEYS: holders, held, then any.
-- ARGV: holder, the request's number; then for each lot a demand, and whether it has parked jobs.
-- Returns a grant for each lot, or nil if the holder is unregistered.
-- include arguments
-- include clock
-- include registration
-- include request
-- include grant
local holders, held = KEYS[1], KEYS[2]
if not is_registered(holders, read()) then return nil end
local is_new, now = is_new_request(held, read()), now_ms()

local grants = {}
while has_more() do
  local demand, has_parked = read_demand(), read() == '1'
  grants[#grants + 1] = is_new and grant(held, demand, has_parked, now) or recall_grant(demand)
end
return grants
