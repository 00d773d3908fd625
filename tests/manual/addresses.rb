# frozen_string_literal: true

module Manual
  # Leads every address in an example to the test's own services. A port becomes `@PORT_6379@`, for
  # which stage.sh picks a free one.
  class Addresses
    URL = %r{\b(?<scheme>[a-z+]+)://(?:[^\s@/]*@)?[\w.-]+(?::(?<port>\d+))?(?<path>/\w*)?}
    HOST_AND_PORT = /\b(?:localhost|[\w-]+(?:\.[\w-]+)+):(?<bare_port>\d{2,5})\b/
    DEFAULT_PORTS = { "redis" => "6379", "rediss" => "6379", "https" => "443" }.freeze

    attr_reader :redis_ports, :databases

    def initialize
      @redis_ports = ["6379"]
      @databases = ["app"]
    end

    def make_private(text)
      text.gsub(Regexp.union(URL, HOST_AND_PORT)) do
        match = Regexp.last_match
        match[:scheme] ? url(match[:scheme], match[:port], match[:path]) : loopback(match[:bare_port])
      end
    end

    private

    def url(scheme, port, path)
      if scheme.start_with?("postgres")
        @databases |= [path.delete_prefix("/")] if path
        return "#{scheme}://#{path}" # PGHOST and PGUSER say the rest.
      end
      port ||= DEFAULT_PORTS.fetch(scheme, "80")
      @redis_ports |= [port] if scheme == "redis"
      "#{scheme}://#{loopback(port)}#{path}"
    end

    def loopback(port) = "127.0.0.1:@PORT_#{port}@"
  end
end
