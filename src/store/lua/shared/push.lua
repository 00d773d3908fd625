-- include add_job
-- include deduplication
-- Reads one job (claim, that claim's key for unsorted arguments, target, score or "", queue name,
-- payload) and enqueues it. Returns the jid of an equal job that prevented this, or "".
local function push_next(queues, duplicate_count)
  local claim = read_claim()
  local unsorted_key = claim and read_key()
  local target, score, queue, payload = read_key(), read(), read(), read()
  local rival = rival_of(claim, duplicate_count) or unsorted_key and
    rival_of({key = unsorted_key, jid = claim.jid, reschedules = claim.reschedules}, duplicate_count)
  if rival then return rival end
  add_job(queues, target, score, queue, payload)
  -- Last, because a script that fails is not undone.
  take_key(claim)
  return ''
end
