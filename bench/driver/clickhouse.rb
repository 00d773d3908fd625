# frozen_string_literal: true

require "net/http"
require "open3"

require_relative "trial"

module Bench
  # What a Trial needs for the ClickHouse scenarios, which drive the stock binary.
  module ClickHouse
    ROOT = File.expand_path("../..", __dir__)

    def start_clickhouse
      port = free_port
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

    def lines_of(name) = File.exist?("#{@folder}/#{name}") ? File.readlines("#{@folder}/#{name}") : []
  end

  Trial.include(ClickHouse)
end
