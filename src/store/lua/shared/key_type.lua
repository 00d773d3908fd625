-- For each key that was found to hold something else: its name, its type and the expected one.
local wrong_types = {}

local function has_type(key, expected)
  local found = redis.call('TYPE', key).ok
  if found == expected or found == 'none' then return true end
  wrong_types[#wrong_types + 1] = {key, found, expected}
  return false
end
