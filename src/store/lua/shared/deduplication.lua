-- include arguments
-- A deduplication key holds its job's jid, then a "+" if that job owes one more run.

local function read_claim()
  local key = read_key()
  return key and {key = key, jid = read(), ttl = read(), reschedules = read() == '1'}
end

-- The jid of another job that holds the key, if one does. The claim then counts as a duplicate.
local function rival_of(claim, duplicate_count)
  local value = claim and redis.call('GET', claim.key)
  local holder = value and value:gsub('%+$', '')
  if not holder or holder == claim.jid then return nil end
  if claim.reschedules then redis.call('SET', claim.key, holder .. '+', 'KEEPTTL') end
  redis.call('INCR', duplicate_count)
  return holder
end

local function take_key(claim)
  if claim then redis.call('SET', claim.key, claim.jid, 'PX', claim.ttl) end
end

local function value_if_held(key, jid)
  local value = redis.pcall('GET', key)
  return (value == jid or value == jid .. '+') and value
end

-- Frees the key if this job holds it. Returns whether the job owes one more run.
local function free_key(key, jid)
  local value = value_if_held(key, jid)
  if value then redis.call('DEL', key) end
  return value == jid .. '+'
end
