#!lua flags=allow-oom
-- Frees deduplication keys. KEYS: the keys. ARGV: for each, the jid that should hold it.
-- include arguments
-- include deduplication
for _, key in ipairs(KEYS) do free_key(key, read()) end
return #KEYS
