#!lua
-- Tells Redis how one server has its cron entries, and tells the server where each one stands.
-- KEYS: cron ticks. ARGV: whether the server is starting, then for each entry: its id, whether it
-- is enabled, and the server's zone if the entry has none of its own.
-- Returns for each: its last tick, the zone that fires it, and the wall clock and zone of its last
-- job.
-- include arguments
-- include clock
-- include cron_entry
local renew_seconds, lapse_seconds = 3, 15
local now = math.floor(now_ms() / 1000)

-- A zone stays in force while any server in it is alive.
local function note_zone(entry, zone)
  for name, seen in pairs(entry.zones) do
    if math.abs(now - seen) > (name == zone and renew_seconds or lapse_seconds) then
      entry.zones[name] = nil
    end
  end
  entry.zones[zone] = entry.zones[zone] or now
  if not entry.zones[entry.zone] then entry.zone = zone end
end

local is_starting = read() == '1'
local answers = {}
while has_more() do
  local id, is_enabled, zone = read(), read() == '1', read()
  local entry, stored = load_entry(KEYS[1], id, now, now)
  -- Only at the start: a server that has it enabled goes on firing beside one that has not.
  if is_enabled and is_starting and entry.disabled then
    entry.since = math.max(entry.last, now - 1)
    entry.last = entry.since
  end
  entry.disabled = not is_enabled or nil
  if is_enabled and zone ~= '' then note_zone(entry, zone) end
  save_entry(KEYS[1], id, entry, stored)
  table.insert(answers, {entry.last, entry.zone or '', entry.wall_clock or 0, entry.wall_zone or ''})
end
return answers
