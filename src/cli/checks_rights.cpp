// Whether Redis's ACL lets this user do all that Interlock does.

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "cli/checks.hpp"
#include "store/scripts.hpp"
#include "support/host.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

// Whole command lines, as missing_rights.lua takes them.
constexpr std::array lease_commands{"APPEND K v",  "DEL K",  "EVALSHA s 0", "EXISTS K", "GET K",
                                    "PEXPIRE K 1", "PTTL K", "SCAN 0",      "SET K v",  "TIME"};
constexpr std::array job_commands{"BLMOVE K K LEFT LEFT 0",
                                  "EXPIRE K 1",
                                  "GETRANGE K 0 0",
                                  "HDEL K f",
                                  "HGET K f",
                                  "HGETALL K",
                                  "HINCRBY K f 1",
                                  "HKEYS K",
                                  "HMGET K f",
                                  "HSET K f v",
                                  "HSETNX K f v",
                                  "HSTRLEN K f",
                                  "HVALS K",
                                  "INCR K",
                                  "INCRBY K 1",
                                  "LINDEX K 0",
                                  "LLEN K",
                                  "LMOVE K K LEFT LEFT",
                                  "LPOS K v",
                                  "LPUSH K v",
                                  "LRANGE K 0 0",
                                  "LREM K 0 v",
                                  "LSET K 0 v",
                                  "LTRIM K 0 0",
                                  "PERSIST K",
                                  "PEXPIREAT K 1",
                                  "RPOP K",
                                  "RPUSH K v",
                                  "SADD K v",
                                  "SISMEMBER K v",
                                  "SMEMBERS K",
                                  "SREM K v",
                                  "TYPE K",
                                  "XADD K * f v",
                                  "XRANGE K - +",
                                  "ZADD K 0 v",
                                  "ZCARD K",
                                  "ZCOUNT K 0 0",
                                  "ZRANGE K 0 0",
                                  "ZRANK K v",
                                  "ZREM K v",
                                  "ZREMRANGEBYRANK K 0 0",
                                  "ZSCAN K 0",
                                  "ZSCORE K v"};

struct OptionalCommand {
  std::string_view line;
  const char* otherwise;
};

constexpr std::array optional_commands{
    OptionalCommand{"WAIT 0 0", "no write is confirmed by replicas"},
    OptionalCommand{"ROLE", "replicas are counted slowly"},
};

std::string rule_for(std::string_view line) {
  return '+' + lowercase(line.substr(0, line.find(' ')));
}

redis::Command question_for(const RedisUse& use) {
  std::vector<std::string> keys{use.lease_prefix + "KEY", "interlock:{leases}:token"};
  // A process's keys begin with its host, and a flag's is its bare name, so no pattern covers all.
  if (use.holds_jobs) keys.insert(keys.end(), {host_name() + ":PID", "FLAG"});
  redis::Command question{store::scripts::missing_rights};
  question.add(keys.size());
  for (const std::string& key : keys) question.add(key);
  for (const char* line : lease_commands) question.add(line);
  for (const OptionalCommand& each : optional_commands) question.add(each.line);
  if (use.holds_jobs) {
    for (const char* line : job_commands) question.add(line);
  }
  return question;
}

}  // namespace

void check_rights(Findings& findings, const RedisUse& use, redis::Connection& connection,
                  const std::string& server) {
  const std::string subject = use.subject("acl");
  const auto remedy = [](std::string_view rules) {
    return fmt::format("Add {} to the user's ACL rules.", rules);
  };
  connection.send(question_for(use));
  const redis::Reply reply = connection.receive();
  if (reply.is_error()) {
    return findings.fail(subject, fmt::format("{} runs no script: {}", server, reply.text),
                         remedy("+eval +evalsha"));
  }

  const std::vector<redis::Reply>& lines = reply[0].elements;
  const std::vector<redis::Reply>& keys = reply[1].elements;
  const std::string key_rules =
      use.holds_jobs ? "~*" : fmt::format("~{}* ~interlock:{{leases}}:*", use.lease_prefix);
  std::vector<std::string> rules;
  for (const redis::Reply& line : lines) {
    const auto* const optional =
        std::ranges::find(optional_commands, line.text, &OptionalCommand::line);
    if (optional == optional_commands.end()) {
      rules.push_back(rule_for(line.text));
    } else {
      findings.warn(subject,
                    fmt::format("{} refuses a command, so {}", server, optional->otherwise),
                    remedy(rule_for(line.text)));
    }
  }
  const auto is_missing = [&](const char* rule) { return std::ranges::count(rules, rule) > 0; };
  // A user who may use none of the keys seems to lack every command that takes one.
  if (is_missing("+get") && is_missing("+set")) {
    findings.fail(subject, server + " lets this user neither read nor write Interlock's keys",
                  remedy(key_rules + " +@all -@dangerous +info +role"));
  } else if (!rules.empty()) {
    findings.fail(subject,
                  fmt::format("{} refuses {} that Interlock needs", server,
                              count_of(std::ssize(rules), "command")),
                  remedy(fmt::to_string(fmt::join(rules, " "))));
  }
  if (!keys.empty()) {
    findings.fail(subject, fmt::format("{} refuses keys such as {}", server, keys.front().text),
                  remedy(key_rules));
  }
  if (lines.empty() && keys.empty()) findings.ok(subject, server + " allows all that is needed");
}

}  // namespace interlock::cli
