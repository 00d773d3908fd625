#!lua flags=allow-oom
-- The first half of admit.lua, for a Cluster, where a limit is not in the slot of its parked
-- queues.
-- KEYS: owners, owned, then any.
-- ARGV: owner, the request's number; then for each parked queue a demand, and whether it has parked
-- jobs.
-- Returns a grant for each parked queue and keys of the wrong type, or nil if the owner is
-- unregistered.
-- include clock
-- include grant
-- include registration
-- include request
local owners, owned = KEYS[1], KEYS[2]
if not is_registered(owners, read()) then return nil end
local is_new, now = is_new_request(owned, read()), now_ms()

local grants = {}
while has_more() do
  local demand, has_parked = read_demand(), read() == '1'
  grants[#grants + 1] = is_new and grant(owned, demand, has_parked, now) or recall_grant(demand)
end
return {grants, wrong_types}
