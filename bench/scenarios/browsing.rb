# frozen_string_literal: true

# An operator's work among many varied jobs of 50 classes, through the stock binary.
module Bench
  # Each step works on what the one before has left, and checks the command's answer.
  class Browsing
    STEPS = {
      list_set: "List from the middle of `retry`",
      search_set: "Search `retry` for a class that is not there",
      export_set: "Export `retry`",
      retry_class: "Retry one class",
      retry_all: "Retry the rest",
      list_queue: "List from the middle of the queue",
      show: "Show the queue's newest job by its jid",
      delete_class: "Delete one class from all over the queue",
      delete_queue: "Delete the rest",
      import: "Import the export",
      delete_set: "Delete all of `retry`"
    }.freeze

    def initialize(trial, count, folder)
      @trial = trial
      @count = count
      @export = "#{folder}/export.jsonl"
      mix = trial.vary
      rows = File.readlines(mix).map { _1.split("\t") }
      @queue = rows.first[1]
      @shares = rows.map(&:first).cycle.take(count).tally.to_a
      trial.produce(count, mix:, delay_ms: 3_600_000)
      trial.redis.rename("schedule", "retry")
    end

    def list_set = jobs(%W[list --set retry --offset #{@count / 2}]) { _1.size == 25 }
    def search_set = jobs(%w[list --set retry --class Absent], &:empty?)
    def export_set = @trial.timed_stock("jobs", "export", "--set", "retry", output: @export).drop(1)
    def retry_class = one_class(0, "retry", "retry", "enqueued")
    def retry_all = jobs(%w[retry --set retry --yes]) { _1["enqueued"] == all_but(0) }
    def list_queue = jobs(%W[list --offset #{@count / 2}]) { _1.size == 25 }
    def show = newest.then { |job| jobs(["show", job["jid"]]) { _1["jid"] == job["jid"] } }
    def delete_class = one_class(1, "delete", "queue", "deleted")
    def delete_queue = jobs(%w[delete --set queue --yes]) { _1["deleted"] == all_but(1) }
    def import = jobs(["import", @export, "--yes"]) { _1["imported"] == @count }
    def delete_set = jobs(%w[delete --set retry --yes]) { _1["deleted"] == @count }

    private

    def all_but(index) = @count - @shares[index].last
    def newest = JSON.parse(@trial.redis.lindex("queue:#{@queue}", 0))

    def one_class(index, verb, set, field)
      name, share = @shares[index]
      jobs(%W[#{verb} --set #{set} --class #{name} --yes]) { _1[field] == share }
    end

    # Returns the seconds and the peak of memory.
    def jobs(words)
      answer, *costs = @trial.timed_stock("jobs", *words)
      yield(answer) ? costs : raise(Failure, "jobs #{words.join(" ")} answered #{answer}")
    end
  end

  { "100k" => [100_000, "100,000 jobs"], "1m" => [1_000_000, "1,000,000 jobs"] }.each do |size, (count, column)|
    scenario "browsing-#{size}", column:, max_runs: 1 do
      tenfold = ->(factor, key) { at_most(factor, times: "interlock", at: key) if size == "1m" }
      Browsing::STEPS.each do |step, title|
        figure :"#{step}_#{size}", "#{title}, s", tenfold[15, :"#{step}_100k"]
      end
      figure :"browsing_resident_#{size}", "Peak resident of any of them, MiB",
             tenfold[1.2, :browsing_resident_100k]
      measure do
        browsing = Browsing.new(self, count, @folder)
        seconds, peaks = Browsing::STEPS.keys.map { |step| browsing.public_send(step) }.transpose
        [*seconds, peaks.max]
      end
    end
  end
end
