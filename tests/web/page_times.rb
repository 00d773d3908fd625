# frozen_string_literal: true

# Times the pages with a million jobs in each set. It is a measurement and not a test.
#   INTERLOCK=build/interlock ruby tests/web/page_times.rb [JOBS]

require_relative "stage"

class PageTimes
  include Web::Stage

  RUNS = 30
  TARGET_MS = 100
  FILL = <<~LUA
    for n = tonumber(ARGV[1]), tonumber(ARGV[2]) do
      local job = string.format(ARGV[3], n % 20, n, n, n)
      if ARGV[4] == "list" then redis.call("LPUSH", KEYS[1], job) else redis.call("ZADD", KEYS[1], 4e9 + n, job) end
    end
  LUA

  def initialize(count) = @count = count

  def run
    setup
    fill
    start_dashboard
    puts format("%-44s %9s %9s", "#{RUNS} requests each, ms", "median", "slowest")
    slowest = pages.map { |page| report("/#{page}") { operator.html(page) } }.max
    time_long_work
    puts "The slowest page took #{slowest.round} ms; the target is #{TARGET_MS}."
    slowest <= TARGET_MS
  ensure
    teardown
  end

  private

  def jid(set, number) = format("#{set[0, 4]}%020d", number)

  def fill
    put("queue:default", job("first", "Chaos::NoopWorker"))
    interlock("pause", "Chaos::NoopWorker")
    start_server
    lot = eventually { redis.keys("interlock:lot:*").first }
    stop(@children.last)
    { "queue:default" => "list", lot => "list", "schedule" => "set", "retry" => "set",
      "dead" => "set" }.each do |key, kind|
      pattern = job("#{key[0, 4]}%020d", "Shop::Job%d", "NUMBER", "buyer%d@example.com",
                    retry: true, retry_count: 3, created_at: 1_700_000_000.5, error_class: "Net::ReadTimeout",
                    error_message: "no answer from the payment service within 30 seconds").sub('"NUMBER"', "%d")
      (0...@count).each_slice(50_000) { redis.eval(FILL, [key], [_1.first, _1.last, pattern, kind]) }
    end
  end

  def pages
    middle = @count / 2
    lists = %w[enqueued scheduled retries parked dead].flat_map do |list|
      [list, "#{list}?from=#{middle}", "#{list}?q=absent", "#{list}?q=absent&from=#{middle}"]
    end
    ["", "?range=3d", "queues", "classes", "class?name=Shop::Job1", "processes", "running", "cron", "flags", "leases",
     "audit", *lists, "retries?class=Absent", "job?id=#{jid("dead", middle)}&set=dead&near=#{middle}", "job?id=absent"]
  end

  def milliseconds
    began = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    yield
    (Process.clock_gettime(Process::CLOCK_MONOTONIC) - began) * 1000
  end

  def report(title, &)
    times = Array.new(RUNS) { milliseconds(&) }.sort
    puts format("%-44.44s %9.1f %9.1f", title, times[RUNS / 2], times.last)
    times.last
  end

  def time_long_work
    %w[dead enqueued].each do |list|
      puts "Searching all of #{list}: #{milliseconds { operator.all_jobs("#{list}?q=absent") }.round} ms"
    end
    [["retry-jobs", { set: "retry", q: "timeout" }, /Enqueued [\d,]+ jobs/],
     ["delete-jobs", { set: "dead", q: "timeout" }, /Deleted [\d,]+ jobs/]].each do |change, fields, outcome|
      answer = text = nil
      whole = milliseconds do
        answer = milliseconds { operator.post(change, scope: "all", **fields) }
        report("/scheduled?q=absent during #{change}") { operator.html("scheduled?q=absent") }
        text = assert_shows(operator, "pulse", outcome)[outcome]
      end
      puts "#{text} by a search: answered in #{answer.round} ms, done in #{whole.round} ms"
    end
  end
end

exit PageTimes.new(Integer(ARGV.fetch(0, 1_000_000))).run
