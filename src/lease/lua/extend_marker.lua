#!lua flags=allow-oom
-- KEYS: the marker. ARGV: milliseconds.
-- include marker
extend_marker(KEYS[1], ARGV[1])
