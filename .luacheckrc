std = "lua51"
read_globals = {"ARGV", "KEYS", "cjson", "cmsgpack", "redis"}
max_line_length = 120
-- A script need not use all that it includes.
ignore = {"211"}
