# frozen_string_literal: true

# Tokens, roles, forms from elsewhere, proxies, and what the listener refuses.

require "minitest/autorun"
require "pty"

require_relative "proxy"
require_relative "stage"

class AccessTest < Minitest::Test
  include Web::Stage

  PAGES = ["", "pulse", "queues", "classes", "class?name=Mail", "processes", "enqueued", "running", "scheduled",
           "retries", "parked", "dead", "job?id=j1", "cron", "flags", "leases", "audit",
           "module?page=Stock%20%26%20more"].freeze
  CHANGES = %w[drop defer pause limit clear-limit resume retry-jobs delete-jobs cancel-job reveal conceal
               stop-task order-process change-flag].freeze

  def visitor(headers = {}) = Web::Client.new(url, headers)

  def test_every_page_needs_a_token_and_every_change_an_operator
    put("dead", job("j1"))
    start_dashboard
    PAGES.each do |page|
      assert_match(/\Alogin\?back=/, visitor.get(page)["Location"], page)
      refute_match(/action="(?!logout|job"|#{page}")/, reader.html(page), page)
    end
    fields = { class: "Mail", name: "flag", change: "enable", set: "dead", scope: "all", id: "j1", concurrency: 1 }
    CHANGES.each do |change|
      assert_equal "403", visitor.post(change, **fields).code, change
      assert_equal "403", reader.post(change, **fields).code, change
      assert_equal "405", operator.get("#{change}?#{URI.encode_www_form(fields)}").code, change
    end
    assert_equal ["dead"], redis.keys("*")
    assert_equal "ok\n", visitor.get("healthz").body
  end

  def test_a_session_begins_with_a_new_cookie_and_ends_for_good
    start_dashboard
    client = visitor
    ["", "wrong", TOKEN.chop, "#{TOKEN}x"].each { |token| assert_equal "403", client.post("login", token:).code }
    before = client.cookie
    answer = client.post("login", token: TOKEN, back: "dead?q=a%20b")

    assert_equal "dead?q=a%20b", answer["Location"]
    assert_match(/; HttpOnly; SameSite=Lax\z/, answer["Set-Cookie"])
    assert_equal "303", visitor("Cookie" => before).get("").code
    assert_equal "200", client.get("").code
    client.post("logout")
    assert_equal "303", client.get("").code
    assert_includes read("web.log"), "refused a wrong token from 127.0.0.1"
    refute_includes read("web.log"), TOKEN.chop
    assert_match(/; Secure/, visitor("X-Forwarded-Proto" => "https").get("login")["Set-Cookie"])
    ["//example.invalid/", "https://example.invalid", "?x", "dead?\r\nX: y", "../"].each do |back|
      assert_equal "./", visitor.post("login", token: TOKEN, back:)["Location"]
    end
  end

  def test_a_change_has_to_come_from_our_own_form
    start_dashboard
    [{ csrf: "" }, { csrf: reader.csrf }, { headers: { "Origin" => "http://example.invalid" } },
     { headers: { "Origin" => "null" } }, { headers: { "Sec-Fetch-Site" => "same-site" } }].each do |forgery|
      assert_equal "403", operator.post("pause", class: "Mail", **forgery).code, forgery
    end
    assert_empty interlock("audit")
    assert_equal "303", operator.post("pause", class: "Mail", headers: { "Origin" => url.chop }).code

    page = operator.get("")
    assert_match(/default-src 'none'; script-src 'self';.*frame-ancestors 'none'/, page["Content-Security-Policy"])
    assert_equal %w[no-store same-origin], [page["Cache-Control"], page["Referrer-Policy"]]
  end

  def test_a_generated_token_is_in_a_private_file_and_never_printed
    start_dashboard({})
    file = @announcement["token_file"]
    token = File.read(file).chomp

    assert_equal 0o600, File.stat(file).mode & 0o777
    assert_includes visitor.sign_in(token).html(""), "operator"
    assert_predicate stop(@dashboard), :success?
    refute_includes read("web.log"), token
    refute_includes read("web.log"), "#"
    refute_path_exists file
  end

  def test_a_terminal_gets_a_link_that_works_once
    terminal, _, pid = PTY.spawn(environment, PROGRAM, "web", "--listen", "127.0.0.1:0", chdir: path(""))
    @children << pid
    shown = +""
    shown << terminal.readpartial(1000) until shown.match?(/#\h+\s/)
    @url, code = shown.match(/(http:\S+)login#(\h+)/).captures

    refute_includes shown, File.read(shown[/token is in (\S+)/, 1]).chomp
    assert_equal %w[303 403], Array.new(2) { visitor.post("login", token: code).code }
  end

  def test_tokens_come_from_files_and_bad_settings_are_named
    File.write(path("token"), "\uFEFF#{TOKEN}\r\n\r\n")
    configure("web: {token_file: token}")
    start_dashboard({})
    assert_nil @announcement["token_file"]
    assert_equal "200", operator.get("").code

    { ["web: {token_file: absent}", {}] => 'cannot read the token in "absent"',
      ["", { "INTERLOCK_WEB_TOKEN" => "hunter2" }] => "INTERLOCK_WEB_TOKEN must be one line of 16 to",
      ["", TOKENS.transform_values { TOKEN }] => "must differ",
      ["web: {without_token: admin}", {}] => "read_only",
      ["web: {url: example.com}", {}] => "expected an address such as",
      ["web: {listen: 'off'}", {}] => "has to listen",
      ["web: {token: secret}", {}] => "token" }.each do |(yaml, env), message|
      configure(yaml)
      output, code = attempt("web", "--listen", "127.0.0.1:0", env:)
      assert_equal 2, code, output
      assert_includes output, message
      refute_match(/hunter2|#{TOKEN}/o, output)
    end
  end

  def test_without_a_token_only_known_host_names_are_served
    configure("web: {without_token: read_only, url: 'https://ops.example.com/', user_header: X-User}")
    start_dashboard
    %w[localhost:1 127.0.0.1 [::1]:80 OPS.example.com].each do |host|
      assert_equal "200", visitor("Host" => host).get("dead").code, host
    end
    %w[rebound.example.com 127.0.0.1.example.com].each do |host|
      assert_equal "421", visitor("Host" => host).get("dead").code, host
    end
    assert_equal "403", visitor.post("pause", class: "Mail").code
    operator.post("pause", class: "Mail", headers: { "X-User" => "bo@example.com" })
    assert_equal "bo@example.com (dashboard)", interlock("audit").first["by"]
  end

  def test_it_works_behind_a_proxy_that_keeps_or_strips_the_prefix
    [true, false].each do |strips|
      proxy = Web::Proxy.new(strips:)
      configure("web: {url: '#{proxy.url.chop}'}")
      proxy.upstream = start_dashboard
      client = Web::Client.new(proxy.url, "Origin" => proxy.origin)

      assert_equal "#{proxy.url}login?back=queues", client.get("queues")["Location"]
      answer = client.sign_in(TOKEN).post("pause", queue: "mail", back: "queues")
      assert_equal "#{proxy.url}queues", answer["Location"]
      assert_shows(client, "queues", "mail paused")
      refute_match(%r{(href|src|action)="(/|\w+:)}, client.html(""))
      assert_equal proxy.url, Web::Client.new(proxy.url.chop).get("")["Location"] unless strips
    ensure
      proxy.stop
    end
  end

  def test_the_listener_decodes_forms_and_refuses_other_bodies
    start_dashboard
    reason = "a+b & c=d %41 é #{"é" * 400}"
    operator.post("pause", empty: "", class: "Mail", padding: "x" * 50_000, reason:)
    assert_equal reason, interlock("audit").first["reason"]

    TCPSocket.open("127.0.0.1", URI(url).port) do |socket|
      socket.write("POST /login HTTP/1.1\r\nHost: localhost\r\nContent-Length: 65537\r\n\r\n")
      assert_match(/ 413 /, socket.gets)
    end
    assert_equal "415", operator.send_request("POST", "pause", "{}", "Content-Type" => "application/json").code
    assert_equal "405", operator.send_request("DELETE", "dead").code
    %w[nowhere layout.html deeper/dead].each { |page| assert_equal "404", operator.get(page).code, page }
  end
end
