#!lua flags=no-writes
-- The time in milliseconds. KEYS: any key of the primary whose clock is wanted.
-- include clock
return string.format('%.3f', now_ms())
