# frozen_string_literal: true

# The fleet, classes and their controls, and the listings.

require "minitest/autorun"

require_relative "stage"

class PagesTest < Minitest::Test
  include Web::Stage

  SLEEPER = "Chaos::SleepWorker"
  CLASS_PAGE = "class?name=#{SLEEPER}".freeze

  def test_a_class_is_held_back_and_resumed_with_reasons
    start_server
    start_dashboard
    assert_shows(reader, CLASS_PAGE, "Nothing holds this class back.")
    operator.post("pause", class: SLEEPER, reason: "on fire", expiry: "2h")
    assert_shows(operator, "pulse", "are parked for 2h. Applied by 1 of 1 server.")
    parked = Array.new(2) { interlock("enqueue", SLEEPER, "[0]")["jid"] }
    assert_shows(reader, CLASS_PAGE, /It is paused on fire operator@127.0.0.1 \(dashboard\) .* ends in (2h|1h59m)/,
                 "Parked 2")
    assert_equal parked, reader.all_jobs("parked?class=#{SLEEPER}")
    assert_shows(reader, "", "paused #{SLEEPER} on fire")
    operator.post("delete-jobs", set: "parked", scope: "all", q: parked[0])
    assert_shows(operator, "pulse", "Deleted 1 job.")

    %w[drop defer].each { |change| operator.post(change, class: SLEEPER) }
    operator.post("limit", class: SLEEPER, concurrency: 2, rate: "5/s", key_argument: 0)
    assert_shows(reader, CLASS_PAGE, "are dropped", "are deferred", "2 at once, 5/s, for each value of argument 0")
    assert_shows(reader, "classes", "#{SLEEPER} dropped deferred")
    operator.post("clear-limit", class: SLEEPER)
    operator.post("resume", class: SLEEPER, rate: "10/s", reason: "fixed")
    eventually { read("server.log").include?("#{parked[1]}: done") }
    assert_shows(reader, CLASS_PAGE, "Nothing holds this class back.", "resume #{SLEEPER} at 10/s fixed")

    eventually { reader.html(CLASS_PAGE)[/data-points="([^"]*)"/, 1].to_s.match?(/:[\d.]*[1-9]/) }
    eventually { reader.html("")[/data-points="([^"]*)"/, 1].to_s.match?(/:[\d.]*[1-9]/) }
  end

  def test_history_comes_from_the_counters_that_ruby_shares
    redis.hset((Time.now.utc - 180).strftime("j|%y%m%d|%-H:%M"), "RubyJob|p", 600, "RubyJob|f", 120, "RubyJob|ms",
               240_000)
    start_dashboard
    assert_shows(reader, "classes", "RubyJob – 600 120 500ms")
    ["?range=1h", "class?name=RubyJob"].each do |page|
      charts = eventually { reader.html(page).scan(/data-points="([^"]*)"/).then { _1.flatten if _1.any? } }
      assert_equal [["10"], ["2"], [], ["0.5"]], charts.map { _1.scan(/:(\S+)/).flatten - ["0"] }
    end
  end

  def test_bad_input_names_its_field_and_changes_nothing
    start_dashboard
    { ["pause", { expiry: "soon" }] => "Expiry: ", ["drop", { expiry: "0s" }] => "longer than 0s",
      ["limit", {}] => "Give a concurrency", ["limit", { concurrency: "0" }] => "Concurrency: ",
      ["resume", { rate: "fast" }] => "Rate: ", ["defer", { class: "" }] => "class or queue name",
      ["pause", { reason: "x" * 501 }] => "up to 500 characters",
      ["change-flag", { name: "f", change: "enable", percentage_of_time: "120" }] => "from 0 to 100" }
      .each do |(change, fields), message|
      answer = operator.post(change, class: "Mail", **fields)
      assert_equal "400", answer.code, message
      assert_includes Web::Client.text_of(answer.body), message
    end
    assert_empty redis.keys("*")
  end

  def test_ruby_and_interlock_show_side_by_side_with_their_running_jobs
    # Sidekiq reports its jobs only with a heartbeat, so this one beats faster.
    File.write(path("app.rb"), <<~RUBY)
      require "sidekiq/launcher"
      Sidekiq::Launcher.prepend(Module.new { def sleep(_) = super(0.2) })
      class Slow; include Sidekiq::Worker; def perform(*) = sleep; end
    RUBY
    put("queue:ruby", job("r1", "Slow", "s3cret", queue: "ruby"))
    put("queue:forgotten", job("f1"))
    start("ruby.log", "sidekiq", "-r", "./app.rb", "-q", "ruby", "-c", "2", "-g", "shop")
    start_server("-q", "default", "-c", "3")
    start_dashboard
    jid = interlock("enqueue", SLEEPER, "[600]")["jid"]

    assert_shows(reader, "processes", /Ruby · shop running 1 of 2 ruby/, /Interlock \S+ running 1 of 3 default/)
    refute_includes assert_shows(reader, "running", /Slow only r1 filtered \S+ ruby/, /#{jid} 600 \S+ default/),
                    "s3cret"
    assert_shows(reader, "queues", /forgotten 1 \S+ 0 nobody/, /ruby 0 0s 0 1 Ruby/)
    assert_shows(reader, "", "unserved queue forgotten")
    assert_shows(reader, "class?name=Slow", "Ruby's Sidekiq may take these jobs too")

    operator.post("cancel-job", id: "r1")
    assert_shows(operator, "pulse", "cannot cancel a job")
    operator.post("cancel-job", id: jid)
    eventually { read("server.log").include?("#{jid}: cancelled") }
    identity = interlock("processes").find { _1["kind"] == "interlock" }["identity"]
    operator.post("order-process", identity:, order: "quiet")
    assert_shows(reader, "processes", /Interlock \S+ quiet/)
    assert_equal "404", operator.post("order-process", identity: "gone", order: "stop").code
  end

  def test_a_failed_job_shows_its_backtrace
    put("queue:default", job("b1", "Chaos::FailWorker", retry: 0, backtrace: true))
    start_server("-q", "default")
    start_dashboard
    eventually { redis.zcard("dead") == 1 }
    assert_shows(reader, "job?id=b1", /failed on purpose \S+:in /)
  end

  def test_a_change_to_part_of_a_flag_keeps_the_rest
    start_dashboard
    change = ->(action, **fields) { operator.post("change-flag", name: "search", change: action, **fields).code }
    change["enable", actor: "User;1", percentage_of_actors: "25", percentage_of_time: "5"]
    assert_equal "400", change["remove", actor: "User;1"]
    assert_equal "303", change["disable", percentage_of_actors: "25"]
    assert_shows(reader, "flags", "search conditional 5% of the time User;1")
  end

  def test_cron_names_the_zone_of_the_servers
    configure("cron: {nightly: {cron: '30 2 * * *', class: Mail}}")
    redis.hset("interlock:cron", "nightly\n30 2 * * *\nstate", JSON.generate(zone: "Asia/Tokyo", zones: {}))
    start_dashboard
    assert_shows(reader, "cron", "30 2 * * * Asia/Tokyo (the servers")
  end

  def test_cron_flags_leases_and_the_audit_log
    configure("cron: {nightly: {cron: '30 2 * * * UTC', class: Mail, args: [7, s3cret]}}")
    start_dashboard
    assert_shows(reader, "cron", /nightly 30 2 \* \* \* UTC Mail 7 filtered default (in|now)/)

    operator.post("change-flag", name: "search", change: "enable", percentage_of_actors: "25", reason: "trial")
    assert_shows(reader, "flags", "search conditional 25% of actors")
    operator.post("change-flag", name: "search", change: "remove")
    assert_shows(reader, "flags", "No flag is defined.")

    interlock("lease", "obtain", "deploy")
    interlock("lease", "phase", "2")
    assert_shows(reader, "leases", /deploy \h{8}-/)
    eventually { reader.html("leases").include?('aria-current="step">Both stores') }

    assert_shows(reader, "audit",
                 /lease phase 2 .* flag remove search .* flag enable search 25% of actors trial operator@/)
    refute_includes assert_shows(reader, "audit?q=TRIAL", "flag enable"), "flag remove"
  end

  def test_an_extension_adds_panels_and_a_slow_or_failing_one_holds_up_no_other
    configure("workers: {Restock: {queue: stock}}")
    FileUtils.touch(path("stall"))
    start_dashboard
    page = reader.html("")[/href="(module[^"]*)"/, 1]

    assert_shows(reader, page, "Shelves Shelf Item count Progress Lag <i>top</i> 12,345 40% - bottom - - 1m30s",
                 "Stocktaking Reading…", "Returns Nothing came back.", "Supplier <b>closed</b>")
    File.delete(path("stall"))
    assert_shows(reader, page, "all counted")
    assert_shows(reader, "class?name=Restock", "The warehouse is closed")
  end

  def test_it_outlasts_redis
    start_dashboard
    stop(@redis_pid)
    answer = reader.get("dead")
    assert_equal "503", answer.code
    assert_includes answer.body, "Redis does not answer"
    start_redis
    assert_shows(reader, "dead", "No job has died.")
  end
end
