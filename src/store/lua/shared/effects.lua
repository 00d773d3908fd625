-- What commits with a job's move (see effects.hpp). A script that fails is not undone, so no effect
-- may fail, whatever its keys hold.
-- include deduplication
-- include key_type
local effect_kinds = {}

function effect_kinds.delete(key) redis.call('DEL', key) end

function effect_kinds.free(key, jid, rerun, rerun_jid, ttl, queue, schedule)
  if not (free_key(key, jid) and rerun) then return end
  if has_type(KEYS[tonumber(queue)], 'list') then
    redis.call('LPUSH', KEYS[tonumber(queue)], rerun)
  else
    redis.pcall('ZADD', KEYS[tonumber(schedule)], 0, rerun)
  end
  take_key({key = key, jid = rerun_jid, ttl = ttl})
end

-- Each effect has its kind, its key and its other words.
local function read_effects()
  local effects = {}
  for index = 1, read_number() do
    local kind, key, words = read(), read_key(), read_number()
    effects[index] = {kind, key, unpack(ARGV, position + 1, position + words)}
    position = position + words
  end
  return effects
end

local function apply_effects(effects)
  for _, effect in ipairs(effects) do effect_kinds[effect[1]](unpack(effect, 2)) end
end
