# frozen_string_literal: true

require "net/http"
require "webrick"

module Web
  # Serves the dashboard under a prefix, and notes what a proxy would log. Like nginx, it replaces
  # the Host header.
  class Proxy
    PREFIX = "/ops/jobs"

    attr_accessor :upstream
    attr_reader :log

    def initialize(strips:)
      @strips = strips
      @log = []
      @server = WEBrick::HTTPServer.new(BindAddress: "127.0.0.1", Port: 0, AccessLog: [],
                                        Logger: WEBrick::Log.new(File::NULL))
      @server.mount_proc(PREFIX) { |request, response| forward(request, response) }
      Thread.new { @server.start }
    end

    def origin = "http://127.0.0.1:#{@server[:Port]}"
    def url = "#{origin}#{PREFIX}/"
    def stop = @server.shutdown

    private

    def forward(request, response)
      log << "#{request.unparsed_uri} #{request["Referer"]}"
      target = @strips ? request.unparsed_uri.delete_prefix(PREFIX) : request.unparsed_uri
      headers = request.header.except("host", "connection", "accept-encoding").transform_values(&:first)
      answer = Net::HTTP.start("127.0.0.1", URI(upstream).port, nil) do |http|
        http.send_request(request.request_method, target, request.body, headers)
      end
      response.status = answer.code.to_i
      answer.each_header { |name, value| response[name] = value }
      response.body = answer.body.to_s
    end
  end
end
