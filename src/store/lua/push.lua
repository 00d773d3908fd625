#!lua
-- Enqueues jobs, each together with its deduplication key.
-- KEYS: queues, duplicate count, then any. ARGV: the jobs.
-- Returns, for each, "" or the jid of the job that it duplicates.
-- include push
local rivals = {}
while has_more() do
  rivals[#rivals + 1] = push_next(KEYS[1], KEYS[2])
end
return rivals
