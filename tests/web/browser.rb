# frozen_string_literal: true

require "json"
require "net/http"

module Web
  # Headless Chromium, over WebDriver.
  class Browser
    ENTER = "\uE007"
    BACKSPACE = "\uE003"
    TAB = "\uE004"
    LEFT = "\uE012"
    FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
             "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars"].freeze

    def initialize(driver_port, profile)
      @http = Net::HTTP.start("127.0.0.1", driver_port, nil, read_timeout: 120)
      args = [*FLAGS, "--user-data-dir=#{profile}", *("--no-sandbox" if Process.euid.zero?)]
      wishes = { "goog:chromeOptions": { args: }, "goog:loggingPrefs": { browser: "ALL" } }
      @session = "/session"
      @session += "/#{call("", capabilities: { alwaysMatch: wishes })["sessionId"]}"
    end

    def quit = @http.delete(@session)
    def visit(url) = call("/url", url:)
    def evaluate(expression) = call("/execute/sync", script: "return #{expression}", args: [])
    def text(selector = "main") = evaluate("document.querySelector(#{selector.to_json})?.innerText ?? ''")
    def count(selector) = evaluate("document.querySelectorAll(#{selector.to_json}).length")
    def screenshot = JSON.parse(@http.get("#{@session}/screenshot").body)["value"].unpack1("m")

    # What the console has shown since the last call: errors in scripts, and breaches of the policy.
    def complaints = call("/se/log", type: "browser").map { _1["message"] }

    def click(selector)
      element = call("/element", using: "css selector", value: selector).values.first
      call("/element/#{element}/click")
    end

    def press(keys)
      actions = keys.chars.flat_map { |value| %w[keyDown keyUp].map { |type| { type:, value: } } }
      call("/actions", actions: [{ type: "key", id: "keyboard", actions: }])
    end

    def emulate(width:, height:, theme: "light", scale: 1)
      devtools("Emulation.setDeviceMetricsOverride", width:, height:, deviceScaleFactor: scale, mobile: false)
      devtools("Emulation.setEmulatedMedia", features: [{ name: "prefers-color-scheme", value: theme }])
    end

    private

    def devtools(cmd, **params) = call("/goog/cdp/execute", cmd:, params:)

    def call(path, **body)
      answer = @http.post(@session + path, JSON.generate(body), "Content-Type" => "application/json")
      value = JSON.parse(answer.body)["value"]
      answer.code == "200" ? value : raise("#{path}: #{value["message"]}")
    end
  end
end
