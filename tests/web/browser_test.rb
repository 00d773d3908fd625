# frozen_string_literal: true

# The dashboard in Chromium, behind a proxy that it has not been told of. It is one test, because a
# browser is slow to start.

require "minitest/autorun"
require "zlib"

require_relative "browser"
require_relative "proxy"
require_relative "stage"

class BrowserTest < Minitest::Test
  include Web::Stage

  Keys = Web::Browser
  MARKUP = %("'><img class=planted src=x>{{> layout}})

  attr_reader :browser

  def setup
    super
    start("driver.log", "chromedriver", "--port=0", env: { "HOME" => path(""), "TMPDIR" => path("") })
    @proxy = Web::Proxy.new(strips: true)
    @proxy.upstream = start_dashboard
    @browser = Web::Browser.new(eventually { read("driver.log")[/successfully on port (\d+)/, 1] }, path("profile"))
    browser.emulate(width: 1280, height: 800)
  end

  def teardown
    browser&.quit
    @proxy&.stop
    super
  end

  def visit(page) = browser.visit(@proxy.url + page)

  def see(text, within: "main")
    eventually(-> { "#{text.inspect} in #{browser.text(within).inspect}" }) { browser.text(within).include?(text) }
  end

  def test_an_operator_at_work
    sign_in_by_link
    watch_the_overview
    change_theme
    pause_by_keyboard
    search_and_change_jobs
    find_twins
    watch_a_read_hang
    read_markup_on_a_phone
    assert_empty browser.complaints
  end

  private

  def sign_in_by_link
    visit("login##{TOKEN}")
    see("Overview")
    assert_equal [@proxy.url, ""], browser.evaluate("[location.href, document.cookie]")
    assert_empty @proxy.log.grep(/#{TOKEN}/o)
  end

  def watch_the_overview
    put("queue:mail", job("q1"))
    see("no process takes its 1 job")
    eventually { browser.count(".plot .line") == 3 }
    browser.evaluate("document.querySelector('.plot').focus()")
    browser.press(Keys::LEFT)
    assert_equal 3, browser.count(".plot .reading")
  end

  def change_theme
    brightness = -> { browser.evaluate("getComputedStyle(document.body).backgroundColor")[/\d+/].to_i }
    assert_operator brightness.call, :>, 200
    browser.emulate(width: 1280, height: 800, theme: "dark")
    assert_operator brightness.call, :<, 50
    browser.click("#theme")
    assert_operator brightness.call, :>, 200
  end

  def pause_by_keyboard
    browser.press("gq")
    see("Served by")
    browser.press("j#{Keys::TAB * 2}#{Keys::ENTER}")
    see("Pause the queue mail", within: "dialog[open]")
    browser.press("noisy#{Keys::TAB}soon#{Keys::ENTER}")
    see("Expiry: ", within: "dialog[open]")
    assert_equal [true], browser.complaints.map { _1.include?("status of 400") }
    browser.press("#{Keys::BACKSPACE * 4}1h#{Keys::ENTER}")
    see("Jobs of queue mail are parked for 1h.")
    assert_equal ["pause", "queue mail", "noisy"], interlock("audit").first.values_at("action", "target", "reason")
  end

  def search_and_change_jobs
    put("dead", *Array.new(40_000) { job("j#{_1}", "Mail", error_message: (_1 % 10_000).zero? ? "rare" : "usual") })
    visit("dead")
    browser.press("/rare#{Keys::ENTER}")
    see("Searched 40,000 of 40,000")
    assert_equal 4, browser.count("tbody tr")

    browser.press("jx")
    see("1 job selected")
    browser.click("[data-open=retry-picked]")
    browser.press(Keys::ENTER)
    see("Enqueued 1 job.")
    assert_equal ["j30000"], jids("queue:default")

    browser.click("[data-open=delete-all]")
    see("text rare", within: "dialog[open]")
    browser.press(Keys::ENTER)
    see("Deleted 3 jobs.")
    see("No job matches.")
    assert_equal 39_996, redis.zcard("dead")

    visit("job?id=j39999")
    see("usual")
  end

  def find_twins
    redis.zadd("dead", [0, 1e10].map { [_1, job("twin", "Mail", _1)] })
    visit("dead?q=twin")
    see("Searched 39,998 of 39,998")
    assert_equal 2, browser.count("tbody tr")
    redis.del("dead")
  end

  def watch_a_read_hang
    visit("flags")
    see("No flag is defined.")
    browser.evaluate(<<~JS)
      void (fetch = async () => new Response('<main id="main"><p id="list"><i class="loading">Reading'))
    JS
    see("Reading")
  end

  def read_markup_on_a_phone
    long = MARKUP + ("W" * 120)
    payload = job("m1", long, long, queue: long, error_class: long, error_message: long, long => long,
                                    error_backtrace: [Zlib.deflate([long].to_json)].pack("m0"))
    ["retry", "queue:#{long}"].each { put(_1, payload) }
    interlock("pause", long, "--reason", long)
    interlock("flag", "enable", long, "--actor", long)
    interlock("lease", "obtain", long)
    visit("retries")
    browser.click("[name=set]:is(button)")
    see("Arguments are revealed")

    browser.emulate(width: 375, height: 700)
    name = URI.encode_www_form_component(long)
    ["", "queues", "classes", "class?name=#{name}", "retries?q=#{name}", "job?id=m1&set=retry", "flags", "leases",
     "audit"].each do |page|
      visit(page)
      see(MARKUP)
      assert_equal 0, browser.count(".planted"), page
      assert_operator browser.evaluate("document.documentElement.scrollWidth"), :<=, 375, page
    end
    browser.click("#menu")
    browser.click("#pages [href=cron]")
    see("There are no entries.")
  end
end
