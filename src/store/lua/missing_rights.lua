#!lua flags=no-writes
-- Asks the ACL about commands without running them. ACL DRYRUN would need an administrator.
-- ARGV: a count of keys, those keys, then command lines in which K stands for a key. Each line
-- must be whole: Redis 7.0 looks for keys without counting the arguments.
-- Returns the lines that are refused whatever the key, and the keys that some other line may not
-- use.
local key_count = tonumber(ARGV[1])

local function is_allowed(line, key)
  local words = {}
  for word in line:gmatch('%S+') do words[#words + 1] = word == 'K' and key or word end
  -- It fails for a command that has been renamed away.
  local exists, allowed = pcall(redis.acl_check_cmd, unpack(words))
  return exists and allowed
end

local lines, refused_keys = {}, {}
for line = key_count + 2, #ARGV do
  local refused = {}
  for key = 2, key_count + 1 do
    if not is_allowed(ARGV[line], ARGV[key]) then refused[#refused + 1] = ARGV[key] end
  end
  if #refused == key_count then
    lines[#lines + 1] = ARGV[line]
  elseif #refused > #refused_keys then
    refused_keys = refused
  end
end
return {lines, refused_keys}
