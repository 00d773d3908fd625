#!lua flags=allow-oom
-- KEYS: any. ARGV: effects.
-- include effects
apply_effects(read_effects())
return 1
