-- Reads ARGV from left to right.
local position = 0
local function has_more() return position < #ARGV end
local function read()
  position = position + 1
  return ARGV[position]
end
local function read_number() return tonumber(read()) end
-- Nil for position 0.
local function read_key() return KEYS[read_number()] end
