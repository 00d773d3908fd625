# frozen_string_literal: true

require "redis"

require_relative "child"
require_relative "contender"

module Bench
  # A Trial's Redis, and the ways to deploy it differently. Each way applies to the processes that
  # start after it.
  module RedisSetups
    CLIENT_NAME = "bench-driver"
    CLUSTER_SLOTS = 16_384

    Node = Struct.new(:process, :port, :client)

    # The driver's own connection, which is always direct. On a Cluster it is to the first primary.
    def redis = primaries.first.client

    def start_redis = use_primaries([start_node])

    def use_tls
      certificate, key = %w[certificate key].map { "#{@folder}/#{_1}.pem" }
      run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
          "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate,
          "-keyout", key)
      port = free_port
      redis.config(:set, "tls-cert-file", certificate, "tls-key-file", key, "tls-auth-clients", "no",
                   "tls-port", port)
      @url = "rediss://127.0.0.1:#{port}?ca_file=#{certificate}"
    end

    # Adds this much to every round trip, half in each direction.
    def use_delay(milliseconds)
      port = free_port
      proxy = start("delay") do |prefix|
        ["#{BINARIES}/bench_delay", "from=#{port}", "to=#{primaries.first.port}",
         "microseconds=#{milliseconds * 500}", "events=#{prefix}.events"]
      end
      collect(1, "listening", from: [proxy])
      @url = "redis://127.0.0.1:#{port}"
    end

    def use_append_only(fsync)
      redis.config(:set, "appendfsync", fsync, "appendonly", "yes")
      wait_for("the append-only file") { redis.info["aof_rewrite_in_progress"] == "0" }
    end

    def use_replica
      redis.config(:set, "repl-diskless-sync-delay", 0)
      start_node("--replicaof", "127.0.0.1", primaries.first.port)
      wait_for("the replica") { redis.info["slave0"]&.include?("state=online") }
    end

    def use_cluster(size)
      buses = Array.new(size) { free_port }
      nodes = buses.each_with_index.map do |bus, index|
        node = start_node("--cluster-enabled", "yes", "--cluster-port", bus,
                          "--cluster-config-file", "nodes-#{index}.conf")
        slots = [CLUSTER_SLOTS * index / size, (CLUSTER_SLOTS * (index + 1) / size) - 1]
        node.tap { node.client.call("CLUSTER", "ADDSLOTSRANGE", *slots) }
      end
      nodes.zip(buses).combination(2) do |(node, _), (other, bus)|
        node.client.call("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
      end
      wait_for("the Cluster") { nodes.all? { _1.client.call("CLUSTER", "INFO").include?("state:ok") } }
      use_primaries(nodes)
    end

    def redis_cpu_of_each = primaries.map { |node| node.process.cpu_seconds }
    def redis_cpu_seconds = redis_cpu_of_each.sum

    private

    attr_reader :primaries

    def use_primaries(nodes)
      @primaries = nodes
      @url = "redis://127.0.0.1:#{nodes.first.port}"
    end

    def start_node(*options)
      port = free_port
      process = start("redis") do
        ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", *SlowCall::OPTIONS, *options]
      end
      # Its own log, unlike a PING, cannot be answered by a stranger who took the port first.
      wait_for("Redis") { process.log.include?("Ready to accept") }
      Node.new(process, port, Redis.new(host: "127.0.0.1", port:, id: CLIENT_NAME, timeout: 60))
    end
  end
end
