#!lua flags=no-writes
-- Looks for what jobs have outside their payloads.
-- KEYS: any. ARGV: the traces of each job.
-- Returns, for each job that has something: its position from 0, the value of the deduplication key
-- that it holds or "", that key's milliseconds to live, and whether it has a cursor.
-- include arguments
-- include deduplication
-- include forget
local found, job = {}, 0
while has_more() do
  local traces = read_traces()
  local claim = traces.claim
  local value = claim and redis.call('GET', claim.key)
  local holds = value and (value == claim.jid or value == claim.jid .. '+')
  local cursors = traces.cursor and redis.call('EXISTS', traces.cursor) or 0
  if holds or cursors > 0 then
    found[#found + 1] = {job, holds and value or '', holds and redis.call('PTTL', claim.key) or 0, cursors}
  end
  job = job + 1
end
return found
