# frozen_string_literal: true

require "fileutils"
require "json"
require "open3"
require "redis"
require "tmpdir"

require_relative "client"

Redis.silence_deprecations = true if Redis.respond_to?(:silence_deprecations=)

module Web
  # A folder with a private Redis, in which the program named by $INTERLOCK runs.
  module Stage
    TOKEN = "operators-0123456789"
    READ_ONLY_TOKEN = "readers-0123456789"
    TOKENS = { "INTERLOCK_WEB_TOKEN" => TOKEN, "INTERLOCK_WEB_READ_ONLY_TOKEN" => READ_ONLY_TOKEN }.freeze
    PROGRAM = File.expand_path(ENV.fetch("INTERLOCK"))

    attr_reader :redis, :url

    def setup
      @folder = Dir.mktmpdir("interlock-web")
      @children = []
      @redis = Redis.new(path: path("redis.sock"), timeout: 60)
      start_redis
    end

    def teardown
      @children.reverse.each { |pid| stop(pid, :KILL) }
      FileUtils.rm_rf(@folder)
    end

    def path(name) = File.join(@folder, name)
    def read(name) = File.read(path(name), encoding: "UTF-8")
    def configure(yaml) = File.write(path("interlock.yml"), yaml)

    def environment
      outside = ENV.keys.grep(/REDIS|_URL\z|\AINTERLOCK_WEB|_ENV\z/).to_h { [_1, nil] }
      { **outside, "REDIS_URL" => @cluster_url || "unix://#{path("redis.sock")}", "RUNTIME_DIRECTORY" => @folder }
    end

    def start(log, *command, env: {})
      File.write(path(log), "")
      spawn(environment.merge(env), *command, chdir: @folder, in: File::NULL, pgroup: true, %i[out err] => path(log))
        .tap { |pid| @children << pid }
    end

    # Returns its exit status.
    def stop(pid, signal = :TERM)
      Process.kill(signal, -@children.delete(pid))
      Process.wait2(pid).last
    end

    def start_redis(*options)
      @redis_pid = start("redis.log", ENV.fetch("INTERLOCK_REDIS_SERVER", "redis-server"), "--port", "0",
                         "--unixsocket", path("redis.sock"), "--save", "", *options)
      eventually { read("redis.log").match?(/ready to accept/i) }
    end

    # Programs that start from now on use a Cluster of one node.
    def move_to_cluster
      stop(@redis_pid)
      port, bus = Array.new(2) { TCPServer.new("127.0.0.1", 0) }.map { |socket| socket.addr[1].tap { socket.close } }
      start_redis(*%W[--bind 127.0.0.1 --port #{port} --cluster-port #{bus} --cluster-enabled yes])
      redis.call("CLUSTER", "ADDSLOTSRANGE", 0, 16_383)
      eventually { redis.call("CLUSTER", "INFO").include?("cluster_state:ok") }
      @cluster_url = "redis://127.0.0.1:#{port}"
    end

    def start_dashboard(env = TOKENS)
      @dashboard = start("web.log", PROGRAM, "web", "--listen", "127.0.0.1:0", "--json", env:)
      @announcement = JSON.parse(eventually { read("web.log")[/^\{.*\n/] })
      @url = "http://127.0.0.1:#{@announcement["port"]}/"
    end

    def start_server(*options)
      start("server.log", PROGRAM, "run", "--chaos", "--listen", "off", *options)
      eventually { read("server.log").include?("started") }
    end

    # Returns the output, and the exit code.
    def attempt(*words, env: {})
      output, status = Open3.capture2e(environment.merge(env), PROGRAM, *words, chdir: @folder)
      [output, status.exitstatus]
    end

    def interlock(*words)
      output, code = attempt(*words, "--json")
      code.zero? ? JSON.parse(output.lines.last) : raise("#{words.join(" ")}: #{output}")
    end

    def operator = @operator ||= Client.new(url).sign_in(TOKEN, name: "operator")
    def reader = @reader ||= Client.new(url).sign_in(READ_ONLY_TOKEN)

    # The block's first true result.
    def eventually(what = -> { "a condition" })
      deadline = Time.now + 60
      until (result = yield)
        raise "gave up waiting for #{what.call}" if Time.now > deadline

        sleep 0.02
      end
      result
    end

    # Waits for a page to hold all of these, and returns its text.
    def assert_shows(client, page, *wanted)
      text = nil
      eventually(-> { "#{wanted.inspect} in #{text.inspect}" }) do
        text = client.text(page)
        wanted.all? { text.match?(_1.is_a?(String) ? Regexp.escape(_1) : _1) }
      end
      text
    end

    def job(jid, name = "Mail", *args, **fields)
      JSON.generate({ class: name, args:, jid:, queue: "default", enqueued_at: 1_700_000_000, **fields })
    end

    # `place` is a sorted set or `queue:NAME`. The first payload is the oldest.
    def put(place, *payloads)
      if place.start_with?("queue:")
        redis.sadd("queues", [place.delete_prefix("queue:")])
        redis.lpush(place, payloads)
      else
        first = Time.now.to_i + 86_400 + redis.zcard(place)
        redis.zadd(place, payloads.map.with_index { |payload, index| [first + index, payload] })
      end
    end

    def jids(place)
      payloads = place.start_with?("queue:") ? redis.lrange(place, 0, -1).reverse : redis.zrange(place, 0, -1)
      payloads.map { _1[/"jid":"(.*?)"/, 1] }
    end
  end
end
