#!lua flags=no-writes
-- Reads a part of an in-flight list, from the latest job back.
-- KEYS: the in-flight list. ARGV: how many jobs at its end to leave out, the most jobs, the bytes
-- after which to stop. Returns the in-flight list's length, and the jobs.
-- include list_page
local jobs = list_page(KEYS[1], -ARGV[1] - 1, tonumber(ARGV[2]), tonumber(ARGV[3]))
return {redis.call('LLEN', KEYS[1]), jobs}
