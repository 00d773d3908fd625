#!lua flags=allow-oom
-- Frees the keys of jobs that are about to start. As effects, they would cost Redis a third more.
-- KEYS: the deduplication keys. ARGV: the jid of each.
-- include deduplication
for index, key in ipairs(KEYS) do free_key(key, ARGV[index]) end
return 1
