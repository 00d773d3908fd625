-- What the cron hash holds of one entry. The field ID is its last tick, up to which nothing is
-- owed.
-- The field "ID\nstate" is JSON:
--   last       that tick, as this script last wrote it
--   since      when the entry was added or enabled
--   fired      its latest ticks that had a job, in order
--   doubted    when Redis's clock was first seen before all of those
--   disabled   whether the last server to look had it disabled
--   zones      for an entry without a zone, when a server in each zone was last seen
--   zone       the one of those whose servers fire it
--   wall_clock, wall_zone   what the clocks showed at its last job, and where
local remembered_ticks = 8
local doubt_seconds = 10

local function remember(entry, tick)
  table.insert(entry.fired, tick)
  table.sort(entry.fired)
  if #entry.fired > remembered_ticks then table.remove(entry.fired, 1) end
end

-- The clock has gone back, so the entry goes on from its latest tick that is still in the past.
local function rewind(entry, now)
  local fired = entry.fired
  if #fired == remembered_ticks and fired[1] > now then
    -- Ticks of this time may have fired and been forgotten, so see whether the clock stays here.
    entry.doubted = entry.doubted or now
    if math.abs(now - entry.doubted) < doubt_seconds then return end
    entry.since = now
  end
  entry.since = math.min(entry.since, now)
  entry.last, entry.wall_clock, entry.wall_zone = entry.since, nil, nil
  for _, tick in ipairs(fired) do
    if tick <= now then entry.last = math.max(entry.last, tick) end
  end
end

-- An entry that is not stored yet owes nothing up to `start`.
local function load_entry(hash, id, now, start)
  local stored = redis.call('HMGET', hash, id, id .. '\nstate')
  local last = tonumber(stored[1])
  local entry = last and stored[2] and cjson.decode(stored[2]) or {fired = {}, zones = {}}
  if not last then
    entry.last, entry.since = start, start
  elseif last ~= entry.last then
    -- A server of an earlier release wrote it, and nothing says which ticks came before.
    entry.last, entry.since = last, last
    remember(entry, last)
  end
  if entry.last > now then rewind(entry, now) end
  if entry.last <= now then entry.doubted = nil end
  return entry, stored[2]
end

local function save_entry(hash, id, entry, stored_state)
  local state = cjson.encode(entry)
  if state ~= stored_state then redis.call('HSET', hash, id, entry.last, id .. '\nstate', state) end
end
