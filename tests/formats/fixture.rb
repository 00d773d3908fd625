# frozen_string_literal: true

#   fixture.rb dump REDIS_URL                 prints a JSON line for each key
#   fixture.rb load REDIS_URL                 reads such lines
#   fixture.rb shift WRITTEN_AT SECONDS       copies text, and moves the times in it

require "json"
require "redis"

# Redis's keys as JSON lines.
module Keys
  READERS = { "string" => %w[GET], "list" => %w[LRANGE 0 -1], "set" => %w[SMEMBERS], "hash" => %w[HGETALL],
              "zset" => %w[ZRANGE 0 -1 WITHSCORES], "stream" => %w[XRANGE - +] }.freeze
  WRITERS = { "string" => ->(text) { [["SET", text]] },
              "list" => ->(items) { [["RPUSH", *items]] },
              "set" => ->(members) { [["SADD", *members]] },
              "hash" => ->(fields) { [["HSET", *fields.flatten]] },
              "zset" => ->(scores) { [["ZADD", *scores.flat_map(&:reverse)]] },
              "stream" => ->(entries) { entries.map { |id, fields| ["XADD", id, *fields] } } }.freeze

  def self.dump(redis)
    redis.call("KEYS", "*").sort.each do |key|
      type = redis.call("TYPE", key)
      command, *arguments = READERS.fetch(type)
      value = redis.call(command, key, *arguments)
      value = value.each_slice(2).to_h if %w[hash zset].include?(type)
      ttl = redis.call("PTTL", key)
      puts JSON.generate({ key:, type:, ttl_ms: (ttl if ttl.positive?), value: }.compact)
    end
  end

  def self.load(redis)
    $stdin.each_line do |line|
      key, type, ttl, value = JSON.parse(line).values_at("key", "type", "ttl_ms", "value")
      WRITERS.fetch(type).call(value).each { |command, *arguments| redis.call(command, key, *arguments) }
      redis.call("PEXPIRE", key, ttl) if ttl
    end
  end
end

# Moves the times that lie near the moment of writing, in each form that is stored.
class Shift
  DAY = 86_400
  # Seconds, milliseconds or microseconds since 1970, also right after a line break in JSON.
  EPOCH = /(?:(?<![\w.])|(?<=\\n))(\d{10})(?=(?:\d{3}){0,2}\b)/
  TIMESTAMP = /\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/
  # The name of a history key, which ends in the minute or in its first digit.
  PERIOD = /j\|(\d\d)(\d\d)(\d\d)\|(\d+):(\d\d?)/

  def initialize(written_at, seconds)
    @near = (written_at - DAY)..(written_at + (400 * DAY))
    @seconds = seconds
  end

  def apply(text)
    text.gsub(EPOCH) { moved(_1.to_i) }
        .gsub(TIMESTAMP) { moved_time(*_1.scan(/\d+/)).strftime("%F %T") }
        .gsub(PERIOD) { moved_period(*Regexp.last_match.captures) }
  end

  private

  def moved(epoch) = @near.cover?(epoch) ? epoch + @seconds : epoch
  def moved_time(*parts) = Time.at(moved(Time.utc(*parts.map(&:to_i)).to_i)).utc

  def moved_period(year, month, day, hour, minute)
    name = moved_time("20#{year}", month, day, hour, minute.ljust(2, "0")).strftime("j|%y%m%d|%-H:%M")
    minute.size == 1 ? name.chop : name
  end
end

Encoding.default_external = Encoding::UTF_8
case ARGV
in ["dump", url] then Keys.dump(Redis.new(url:))
in ["load", url] then Keys.load(Redis.new(url:))
in ["shift", written_at, seconds] then print Shift.new(Integer(written_at), Integer(seconds)).apply($stdin.read)
end
