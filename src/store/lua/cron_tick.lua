#!lua
-- Records a tick and enqueues its job, unless this tick or a later one is already recorded.
-- KEYS: queues, duplicate count, cron ticks, then any.
-- ARGV: entry; tick; the zone that it was found in, or "" if all servers find the same; what the
-- clocks show there; sidekiq-cron's key for the entry, or ""; its name for the tick; then a job or
-- nothing.
-- Returns nil if the tick is not this server's to fire, else what push.lua returns for the job.
-- include clock
-- include cron_entry
-- include push
local id, tick, zone, wall_clock = read(), read_number(), read(), read_number()
local ruby_key, ruby_tick = read(), read()

-- Where sidekiq-cron has the same entry, whoever first adds a tick to this sorted set fires it.
local ruby_ticks = ruby_key ~= '' and ruby_key .. ':enqueued'

local function has_fired(entry)
  for _, fired in ipairs(entry.fired) do
    if fired == tick then return true end
  end
  return ruby_ticks and redis.call('ZSCORE', ruby_ticks, ruby_tick)
end

local entry, stored = load_entry(KEYS[3], id, math.floor(now_ms() / 1000), tick - 1)
if entry.last >= tick or (zone ~= '' and (entry.zone or zone) ~= zone) then return nil end

local rival = nil
if not has_fired(entry) then
  rival = ''
  if has_more() then
    rival = push_next(KEYS[1], KEYS[2])
    remember(entry, tick)
    entry.wall_clock, entry.wall_zone = wall_clock, zone
    if ruby_ticks then
      redis.call('ZREMRANGEBYSCORE', ruby_ticks, 0, tick - 24 * 3600)
      redis.call('ZADD', ruby_ticks, tick, ruby_tick)
    end
  end
end
entry.last = tick
save_entry(KEYS[3], id, entry, stored)
return rival
