# frozen_string_literal: true

# Lists, searches, details, hidden arguments and bulk changes.

require "digest"
require "minitest/autorun"
require "zlib"

require_relative "stage"

class JobsTest < Minitest::Test
  include Web::Stage

  PLACES = { "enqueued" => "queue:default", "scheduled" => "schedule", "retries" => "retry", "dead" => "dead" }.freeze

  def setup
    super
    configure("workers: {Mail: {loggable_arguments: [1]}}")
    start_dashboard
  end

  def names(numbers) = numbers.map { "j#{_1}" }
  def last_change = interlock("audit").first.values_at("by", "action", "target", "details", "reason")

  # Classes alternate, and every third job has timed out.
  def assorted(count)
    Array.new(count) { job("j#{_1}", %w[Mail Sms][_1 % 2], _1, error_message: (_1 % 3).zero? ? "Timed Out" : "no") }
  end

  def find(page)
    answer = reader.get(page)
    Web::Client.next_in(answer.body)&.then { find(_1) } || answer
  end

  # What the checkboxes of a page would send.
  def picks(page) = operator.html(page).scan(/name="job" value="(.*?)"/).flatten

  def change(action, outcome, **fields)
    assert_equal "303", operator.post(action, **fields).code
    assert_shows(operator, "pulse", outcome)
  end

  def test_each_list_pages_through_all_jobs_and_through_matches
    PLACES.each do |page, place|
      put(place, *assorted(200))
      order = page == "dead" ? :reverse : :itself

      assert_equal names(0...200).send(order), reader.all_jobs(page)
      assert_equal names((0...200).step(6)).send(order), reader.all_jobs("#{page}?class=Mail&q=timed+OUT")
      assert_shows(reader, "#{page}?from=175", "176–200 of 200")
      assert_shows(reader, "#{page}?from=900", "There are no more.")
      assert_shows(reader, "#{page}?queue=other", "No job matches.")
    end
    assert_equal "400", reader.get("dead?from=-1").code
  end

  def test_a_search_keeps_its_place_while_servers_take_jobs
    put("queue:default", *assorted(600))
    first, following = reader.jobs("enqueued?q=timed")
    redis.ltrim("queue:default", 0, -41)

    assert_equal names((0...600).step(3)), first + reader.all_jobs(following)
  end

  def test_hidden_arguments_are_neither_shown_nor_searched_until_an_operator_reveals_them
    wrapped = [{ job_class: "Mail", arguments: %w[s3cret shown] }]
    put("dead", job("j1", "Mail", "s3cret", "shown", 4711), job("j2", "Other", { key: "s3cret filtered" }),
        job("j3", "ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper", *wrapped, wrapped: "Mail"),
        "s3cret, not JSON")
    unreadable = reader.jobs("dead").first.first
    pages = ["dead", *%W[j1 j2 j3 #{unreadable}].map { "job?id=#{_1}" }]
    hidden_from = lambda do |client|
      pages.each { |page| refute_includes client.html(page), "s3cret", page }
      %w[s3cret filtered].each { |text| assert_empty client.all_jobs("dead?q=#{text}") }
    end
    [reader, operator].each(&hidden_from)
    assert_equal [%w[j3 j1], %w[j1]], %w[shown 4711].map { reader.all_jobs("dead?q=#{_1}") }

    operator.post("reveal", id: "j1")
    assert_equal ["operator@127.0.0.1 (dashboard)", "jobs reveal", "jid j1"], last_change.first(3)
    assert_equal [false, true, false, false, false], pages.map { operator.html(_1).include?("s3cret") }

    operator.post("reveal", set: "dead")
    assert_equal ["jobs reveal", "dead"], last_change[1, 2]
    assert_equal [unreadable, "j3", "j2", "j1"], operator.all_jobs("dead?q=s3cret")
    pages.each { |page| assert_includes operator.html(page), "s3cret", page }
    hidden_from[reader]

    operator.post("conceal")
    hidden_from[operator]
  end

  def test_a_search_of_revealed_arguments_keeps_its_text_out_of_addresses
    put("dead", *(1..30).map { job("j#{_1}", "Mail", "s3cret") }, job("other", "Mail", "other"))
    operator.post("reveal", set: "dead")
    form = operator.html("dead")[%r{<form class="filters" method="post" action="search-jobs".*?</form>}m]
    search, target = %w[search then].map { form[/name="#{_1}" value="(.*?)"/, 1] }
    address = operator.post("search-jobs", search:, then: target, q: "s3cret")["location"]

    assert_equal 30, operator.all_jobs(address).size
    assert_empty [address, *operator.html(address).scan(/(?:href|action)="(.*?)"/).flatten].grep(/s3cret/)
    assert_equal "404", reader.get(address).code
  end

  def test_a_change_by_revealed_text_keeps_that_text_from_readers
    put("dead", job("j1", "Mail", "s3cret"), job("j2", "Mail", "other"))
    form = { set: "dead", scope: "all", q: "s3cret" }
    assert_equal "409", operator.post("delete-jobs", **form, revealed: "yes").code
    operator.post("reveal", set: "dead")
    assert_equal "409", operator.post("delete-jobs", **form).code

    change("delete-jobs", "Deleted 1 job.", **form, revealed: "yes")
    assert_equal ["j2"], jids("dead")
    refute_includes assert_shows(reader, "audit", "text in revealed arguments"), "s3cret"
  end

  def test_bulk_changes_take_only_what_the_filter_matches
    matches = names((0...3000).step(6))
    others = names(0...3000) - matches
    filter = { scope: "all", class: "Mail", q: "timed out", reason: "outage" }
    put("retry", *assorted(3000))
    change("retry-jobs", "Enqueued 500 jobs.", set: "retry", **filter)
    assert_equal [others, matches], [jids("retry"), jids("queue:default")]

    { "dead" => "dead", "queue" => "queue:mail" }.each do |set, place|
      put(place, *assorted(3000))
      queue = place[/:(.*)/, 1]
      operator.post("delete-jobs", set:, queue:, **filter)
      eventually { last_change[2].start_with?(set) }
      assert_equal others, jids(place)
    end
    assert_equal ["jobs delete", 'queue mail, class Mail, text "timed out"', "500 jobs", "outage"], last_change.drop(1)
    assert_equal matches, jids("queue:default")
    assert_equal "400", operator.post("delete-jobs", set: "dead").code
    assert_equal "400", operator.post("retry-jobs", set: "queue", scope: "all").code
  end

  def test_a_cluster_reads_and_changes_as_one_redis_does
    move_to_cluster
    lines = assorted(200).map.with_index do |payload, index|
      { set: "dead", score: (4_000_000_000 + index).to_s, payload: payload.sub("default", "q#{index % 3}") }.to_json
    end
    File.write(path("dead.jsonl"), lines.join("\n"))
    interlock("jobs", "import", "dead.jsonl", "--yes")
    start_dashboard

    assert_equal names(0...200).reverse, reader.all_jobs("dead")
    change("retry-jobs", "Enqueued 100 jobs.", set: "dead", scope: "all", q: "sms")
    assert_equal names((1...200).step(6)), reader.all_jobs("enqueued?queue=q1")
    change("delete-jobs", "Deleted 2 jobs.", set: "queue", scope: "selected", job: picks("enqueued").first(2))
    assert_shows(reader, "", "Enqueued 98", "Dead 100")

    redis.keys("*queues").each { redis.srem(_1, ["q2"]) }
    assert_empty reader.all_jobs("enqueued?queue=q2")
    change("delete-jobs", "Deleted 0 jobs.", set: "queue", scope: "all", queue: "q2")
  end

  def test_a_long_change_runs_in_the_background_and_can_be_stopped
    put("dead", *assorted(3000))
    redis.client(:pause, 60_000, "WRITE")
    assert_equal "303", operator.post("delete-jobs", set: "dead", scope: "all").code
    assert_shows(reader, "pulse", "Deleting jobs: dead", "0 jobs so far")
    operator.post("stop-task", task: operator.html("pulse")[/name="task" value="(\h+)"/, 1])
    redis.client(:unpause)

    deleted = assert_shows(operator, "pulse", "Then it was stopped.")[/Deleted (\d+)/, 1].to_i
    assert_equal names(deleted...3000), jids("dead")
  end

  def test_picked_jobs_are_found_wherever_they_have_moved
    put("schedule", *assorted(3000), "not JSON")
    first, seventh, late, unreadable = [1, 7, 2900, 3000].map { picks("scheduled?from=#{_1}").first }
    change("delete-jobs", "Deleted 3 jobs.", set: "schedule", scope: "selected",
                                             job: [late, seventh.sub("7", "2950"), unreadable])
    assert_equal names(0...3000) - %w[j7 j2900], jids("schedule")
    change("retry-jobs", "Enqueued 1 job. The rest had moved on", set: "schedule", scope: "selected",
                                                                  job: [first, seventh])
    assert_equal ["j1"], jids("queue:default")

    assert_includes Web::Client.text_of(find("job?id=j1&set=schedule&near=1").body), "Enqueued Sms j1"
    assert_equal "404", find("job?id=j7&set=schedule&near=7").code
  end

  def test_a_pick_takes_the_ticked_job_and_none_of_its_twins
    twins = Array.new(3) { job("j1", "Mail", _1) }
    put("dead", *twins)
    change("delete-jobs", "Deleted 2 jobs.", set: "dead", scope: "selected", job: picks("dead").first(2))
    assert_equal twins.first(1), redis.zrange("dead", 0, -1)

    put("queue:default", twins[0], twins[0], twins[1])
    redis.set("it-j1", "cursor")
    change("delete-jobs", "Deleted 1 job.", set: "queue", scope: "selected", job: picks("enqueued").first)
    assert_equal [twins[1], twins[0]], redis.lrange("queue:default", 0, -1)
    assert_equal "cursor", redis.get("it-j1")
    assert_equal "400", operator.post("delete-jobs", set: "queue", scope: "selected", job: "0:j1").code
  end

  def test_a_deletion_waits_for_another_one_on_its_queue
    put("queue:default", *assorted(10))
    redis.set("interlock:deleting:queue:default", "another")
    operator.post("delete-jobs", set: "queue", scope: "all")
    assert_shows(operator, "pulse", "Deleting jobs")
    assert_equal 10, redis.llen("queue:default")
    redis.del("interlock:deleting:queue:default")
    assert_shows(operator, "pulse", "Deleted 10 jobs.")
  end

  def test_hashes_of_arguments_are_hidden_with_them
    start_server
    interlock("limit", "Chaos::SleepWorker", "--rate", "1/h", "--key-argument", "0")
    put("queue:default", *Array.new(3) { job("j#{_1}", "Chaos::SleepWorker", "s3cret", dedup_key: "default:c0ffee0") })
    lot = Digest::SHA256.hexdigest("s3cret")[0, 32]
    id = eventually { reader.all_jobs("parked").first }
    pages = ["parked", "job?id=#{id}&set=parked"]

    [lot, "c0ffee0"].each do |hash|
      pages.each { refute_includes reader.html(_1), hash }
      assert_empty reader.all_jobs("parked?q=#{hash}")
    end
    operator.post("reveal", set: "parked")
    assert_shows(operator, pages.last, lot, "default:c0ffee0")
    assert_includes operator.all_jobs("parked?q=#{lot}"), id
  end

  def test_unknown_fields_are_hidden_with_the_arguments
    put("dead", job("j1", api_key: "s3cret", "meta.user": "ann"))
    assert_shows(reader, "job?id=j1", "api_key [FILTERED]", "meta.user ann")
    assert_empty reader.all_jobs("dead?q=s3cret")

    operator.post("reveal", id: "j1")
    assert_shows(operator, "job?id=j1", "api_key s3cret")
  end

  def test_details_and_a_retry_keep_the_bytes_of_arguments
    args = "[9007199254740993,18446744073709551616,1.0,[],{}]"
    backtrace = [Zlib.deflate(JSON.generate(["app.rb:1:in `<main>'", *(1..40).map { "gem.rb:#{_1**5}" }]))].pack("m")
    put("dead", job("j1", error_class: "Boom", error_message: "two\nlines", error_backtrace: backtrace, bid: "b7")
                .sub("[]", args), job("j2", error_class: "Boom", error_backtrace: "garbage"))
    operator.post("reveal", id: "j1")

    assert_shows(operator, "job?id=j1", "Boom two lines app.rb:1:in `<main>'", "gem.rb:102400000", "bid b7",
                 "0 9007199254740993 1 18446744073709551616 2 1.0 3 [] 4 {}")
    assert_shows(operator, "job?id=j2", "Boom")
    change("retry-jobs", "Enqueued 1 job.", set: "dead", scope: "selected", job: picks("job?id=j1"))
    assert_includes redis.lindex("queue:default", 0), args
  end
end
