#!lua flags=allow-oom
-- KEYS: the hashes of jobs' cursors.
-- Returns 1 for each that marks its job as cancelled, and 0 for the others, whatever they hold.
local marks = {}
for index, key in ipairs(KEYS) do
  marks[index] = type(redis.pcall('HGET', key, 'cancelled')) == 'string' and 1 or 0
end
return marks
