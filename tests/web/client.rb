# frozen_string_literal: true

require "cgi"
require "net/http"

module Web
  # One visitor with a cookie, and no script.
  class Client
    attr_accessor :cookie

    def initialize(url, headers = {})
      @url = URI(url)
      @headers = headers
    end

    def send_request(method, path, body = nil, headers = {})
      headers = { "Cookie" => cookie, **@headers, **headers }.compact
      answer = Net::HTTP.start(@url.host, @url.port, nil) do |http|
        http.send_request(method, @url.path + path, body, headers)
      end
      @cookie = answer["Set-Cookie"][/[^;]+/] if answer["Set-Cookie"]
      answer.tap { answer.body&.force_encoding("UTF-8") }
    end

    def get(path, headers = {}) = send_request("GET", path, nil, headers)

    def html(path)
      answer = get(path)
      answer.code == "200" ? answer.body : raise("#{path} gave #{answer.code}: #{answer.body[-600..]}")
    end

    # What a reader sees of a page's content.
    def text(path) = Client.text_of(html(path))
    def self.text_of(html) = CGI.unescapeHTML(html[/<main.*/m].gsub(/<[^>]*>/, " ")).split.join(" ")
    def self.next_in(html) = html[/href="([^"]*)" rel="next"/, 1]&.then { CGI.unescapeHTML(_1) }

    def csrf = get("login").body[/name="csrf" value="(\h+)"/, 1]

    def post(path, headers: {}, **fields)
      body = URI.encode_www_form({ csrf:, **fields })
      send_request("POST", path, body, "Content-Type" => "application/x-www-form-urlencoded", **headers)
    end

    def sign_in(token, name: "")
      answer = post("login", token:, name:)
      answer.code == "303" ? self : raise("signing in gave #{answer.code}")
    end

    # The ids of the jobs on a page, and the address of the next one.
    def jobs(path)
      page = html(path)
      [page.scan(%r{<small><code>(.*?)</code>}).flatten, Client.next_in(page)]
    end

    def all_jobs(path)
      found = []
      while path
        ids, path = jobs(path)
        found += ids
      end
      found
    end
  end
end
