# frozen_string_literal: true

require "json"
require "net/http"
require "open3"
require "yaml"

require_relative "trial"

module Bench
  # What a Trial needs for the ClickHouse scenarios, which drive the stock binary.
  module ClickHouse
    ROOT = File.expand_path("../..", __dir__)
    BINARY = File.expand_path("../interlock", ENV.fetch("BENCH_BINARIES", "#{ROOT}/build/bench"))

    def start_clickhouse
      port = TCPServer.open("127.0.0.1", 0) { |socket| socket.addr[1] }
      start("clickhouse") { |prefix| ["#{ROOT}/scripts/private-clickhouse", prefix, port.to_s] }
      @clickhouse_url = "http://127.0.0.1:#{port}/"
      wait_for("ClickHouse") do
        clickhouse("CREATE DATABASE bench")
      rescue SystemCallError
        nil
      end
      @clickhouse_url += "?database=bench"
    end

    # Runs the block with a PostgreSQL whose commits are durable.
    def with_postgres
      File.chmod(0o711, @folder)
      data = "#{@folder}/postgres"
      server = start("postgres") { ["#{ROOT}/scripts/private-postgres", data] }
      @database_url = "postgres:///postgres?user=postgres&host=#{data}"
      wait_for("PostgreSQL") { system("pg_isready", "-q", "-d", @database_url) }
      yield
    ensure
      Process.kill(:INT, server.pid) if server
      poll(30) { server.status } if server
    end

    # Returns what the last statement printed.
    def clickhouse(*statements)
      statements.map do |statement|
        response = Net::HTTP.post(URI(@clickhouse_url), statement, "Content-Type" => "text/plain")
        response.is_a?(Net::HTTPOK) ? response.body.chomp : raise(Failure, response.body)
      end.last
    end

    def psql(statement) = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", @database_url, "-c", statement]
    def postgres(*statements) = statements.each { system(*psql(_1), exception: true) }

    def copy_into(table, query)
      insert = "#{@clickhouse_url}&async_insert=0&query=INSERT+INTO+#{table}+FORMAT+TabSeparated"
      ends = Open3.pipeline(psql("COPY (#{query}) TO STDOUT"), ["curl", "-fsS", "-XPOST", "-T-", insert])
      raise Failure, "COPY into #{table} failed" unless ends.all?(&:success?)
    end

    def write_file(name, text)
      FileUtils.mkdir_p(File.dirname("#{@folder}/#{name}"))
      File.write("#{@folder}/#{name}", text)
    end

    def lines_of(name) = File.exist?("#{@folder}/#{name}") ? File.readlines("#{@folder}/#{name}") : []

    # Starts the stock binary.
    def stock(*arguments)
      start("interlock") do |prefix|
        @last_log = "#{prefix}.log"
        ["env", "CLICKHOUSE_URL=#{@clickhouse_url}", "DATABASE_URL=#{@database_url}", BINARY, *arguments]
      end
    end

    # Runs it to its end, and returns its JSON answer, the seconds and the peak of its memory.
    def timed_stock(*arguments)
      began = now
      child = stock(*arguments, "--json")
      peak = 0
      until child.status
        peak = [peak, child.peak_resident_mib].max
        sleep 0.005
      end
      child.check_health
      [JSON.parse(File.readlines(@last_log).last), now - began, peak]
    end

    def seconds_for
      began = now
      yield
      now - began
    end
  end

  Trial.include(ClickHouse)
end
