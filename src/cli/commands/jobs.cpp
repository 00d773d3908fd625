#include <cstdlib>
#include <iostream>

#include <fmt/format.h>
#include <unistd.h>

#include "admin/bulk_changes.hpp"
#include "admin/cancel.hpp"
#include "admin/job_records.hpp"
#include "admin/transfer.hpp"
#include "cli/commands/changes.hpp"
#include "cli/commands/commands.hpp"
#include "cli/streams.hpp"
#include "store/enqueue/import.hpp"
#include "support/text.hpp"

namespace interlock::cli {
namespace {

admin::JobFilter filter_of(const Session& session) {
  return {session.parsed("--set", admin::parse_job_set).value_or(admin::JobSet::queue),
          session.text("--class"), session.text("--queue"), session.text("--jid")};
}

admin::Arguments arguments_of(const Session& session) {
  return session.has("--reveal") ? admin::Arguments::revealed : admin::Arguments::hidden;
}

/// The rows of a listing. Their JSON may be as large as the jobs, so it is printed at once or
/// dropped, and a table keeps only what it shows.
class Listing {
 public:
  explicit Listing(const Session& session) : session_{session}, is_json_{session.has("--json")} {}

  std::size_t size() const { return size_; }

  void add(Record row) {
    if (is_json_) {
      fmt::print("{}{}", size_ == 0 ? '[' : ',', Value{row}.json());
    } else {
      Record& shown = rows_.emplace_back();
      for (auto& [name, value] : row) shown.emplace_back(std::move(name), value.text());
    }
    ++size_;
  }

  void finish(std::string_view if_empty) const {
    is_json_&& size_ > 0 ? session_.answer(RawJson{"]"}, "")
                         : session_.print_table(rows_, if_empty);
  }

 private:
  const Session& session_;
  bool is_json_;
  std::size_t size_ = 0;
  std::vector<Record> rows_;
};

void list(Session& session) {
  const admin::JobFilter filter = filter_of(session);
  const std::int64_t offset = session.integer("--offset").value_or(0);
  const std::size_t most = session.integer("--limit", 1, 10'000).value_or(25);
  Listing rows{session};
  bool has_more = false;
  const auto add_rows = [&](std::span<admin::FoundJob> page) {
    for (const admin::FoundJob& job : page) {
      has_more = rows.size() == most;
      if (has_more) break;
      rows.add(admin::job_row(session, job, arguments_of(session)));
    }
    return !has_more;
  };
  const Progress progress = session.progress("searching " + filter.describe());
  admin::for_each_page(session.store(), filter, add_rows, offset);
  rows.finish(fmt::format("No jobs in {}.", printable(filter.describe())));
  if (has_more) session.note(fmt::format("there are more; go on with --offset {}", offset + most));
}

void show(Session& session) {
  const std::string jid = *session.text("JID");
  const Progress progress = session.progress("searching for the job");
  const auto job = admin::find_job(session.store(), jid);
  if (!job) throw Error{fmt::format("there is no job {}; it may have finished", in_quotes(jid))};
  session.print_record(
      admin::job_details(session, *job, job::Payload{job->payload}, arguments_of(session)));
}

void cancel(Session& session) {
  const std::string jid = *session.text("JID");
  const Progress progress = session.progress("cancelling the job");
  const admin::Cancelled job = admin::cancel_job(session.store(), author_of(session), jid);
  const char* const status = job.process.empty() ? "deleted" : "signalled";
  session.answer(Record{{"jid", jid}, {"set", to_string(job.set)}, {"status", status}},
                 printable(job.describe(jid)));
}

/// Whether counting its jobs takes reading them.
bool needs_search(const admin::JobFilter& filter) {
  return filter.class_name || filter.jid || (filter.queue && as_sorted_set(filter.set));
}

std::int64_t count_matches(Session& session, const admin::JobFilter& filter) {
  if (!needs_search(filter)) return admin::count_jobs(session.store(), filter);
  const Progress progress = session.progress("counting jobs");
  std::int64_t count = 0;
  admin::for_each_page(session.store(), filter, [&](std::span<admin::FoundJob> page) {
    progress.set(count += std::ssize(page), std::nullopt);
    return true;
  });
  return count;
}

/// Deals with `--dry-run` and the confirmation, which need the count. Returns whether to go ahead.
bool approved(Session& session, std::string_view verb, std::string_view where, std::int64_t count) {
  const bool dry_run = session.has("--dry-run");
  const std::string what = fmt::format("{} {} from {}", verb, count_of(count, "job"), where);
  if (dry_run) {
    session.answer(Record{{"dry_run", true}, {"matched", count}}, printable("Would " + what + '.'));
  } else if (count > 0) {
    session.confirm("Really " + what + '?');
  }
  return !dry_run;
}

/// No value unless the change is to go ahead.
std::optional<Progress> begin_change(Session& session, admin::BulkAction action,
                                     const admin::JobFilter& filter) {
  std::optional<std::int64_t> total;
  // A search for the sake of a percentage would double the work.
  if (session.has("--dry-run") || !session.has("--yes") || !needs_search(filter)) {
    total = count_matches(session, filter);
    if (!approved(session, verb_of(action), filter.describe(), *total)) return std::nullopt;
  }
  Progress progress = session.progress(fmt::format("{} jobs", activity_of(action)));
  progress.set(0, total);
  return progress;
}

void change_jobs(Session& session, admin::BulkAction action) {
  const admin::JobFilter filter = filter_of(session);
  require_possible(action, filter.set);
  const auto progress = begin_change(session, action, filter);
  if (!progress) return;
  admin::BulkProgress bulk;
  const StopOnSignal stop;
  const std::stop_callback pass_on{stop.token(), [&] { bulk.stop.request_stop(); }};
  const admin::BulkResult result = admin::change_jobs(
      session.store(), author_of(session, *progress), action, {{filter}, filter.describe()}, bulk);
  if (!result.was_stopped) return session.answer(result.record(), result.describe());
  throw Error{fmt::format("it was interrupted. {} The same command goes on with the rest",
                          result.describe())};
}

void retry(Session& session) {
  change_jobs(session, admin::BulkAction::retry);
}

void delete_jobs(Session& session) {
  change_jobs(session, admin::BulkAction::remove);
}

void export_jobs(Session& session) {
  const admin::JobFilter filter = filter_of(session);
  // On a terminal the jobs themselves show that it goes on.
  std::optional<Progress> progress;
  if (::isatty(STDOUT_FILENO) == 0) {
    progress = session.progress("exporting jobs");
    if (!needs_search(filter)) progress->set(0, count_matches(session, filter));
  }
  LineCounter counter{*std::cout.rdbuf(), [&](std::int64_t lines) {
                        if (progress) progress->add(lines);
                      }};
  std::ostream out{&counter};
  session.note("exported " + count_of(admin::export_jobs(session.store(), filter, out), "job"));
}

/// Says how an earlier import of the file bears on this one. Returns how many jobs this one adds.
std::int64_t count_to_import(Session& session, const admin::ImportFile& file) {
  const auto earlier = store::find_import(session.store(), file.digest);
  if (!earlier || earlier->added == 0) return file.jobs;
  const std::string fact =
      fmt::format("{} import has added {} of these jobs",
                  earlier->is_finished ? "a finished" : "an unfinished", earlier->added);
  if (session.has("--again") && (earlier->is_finished || !earlier->is_again)) {
    session.note(fmt::format("warning: {}, and --again adds them a second time", fact));
    return file.jobs;
  }
  if (session.has("--dry-run") || !session.has("--yes")) session.note(fact);
  return file.jobs - earlier->added;
}

void import_jobs(Session& session) {
  const std::string name = session.text("FILE").value_or("-");
  const std::string source = name == "-" ? "standard input" : name;
  std::ifstream input = open_rereadable(name);
  const admin::ImportFile file = [&] {
    const Progress progress = session.progress("checking " + source);
    return admin::check_import(input);
  }();
  if (!approved(session, "import", source, count_to_import(session, file))) return;
  const Progress progress = session.progress("importing jobs");
  progress.set(0, file.jobs);
  input.clear();
  input.seekg(0);
  const StopOnSignal stop;
  const auto [now, before] =
      admin::import_jobs(session.store(), author_of(session, progress), file, input,
                         {source, session.has("--again"), stop.token()});
  std::string text = fmt::format("Imported {}.", count_of(now, "job"));
  if (before > 0) text += fmt::format(" An earlier run had imported {}.", before);
  session.answer(Record{{"imported", now}, {"imported_earlier", before}}, text);
}

}  // namespace

std::vector<Command> job_commands() {
  using enum Parameter::Kind;
  const Parameter jid{"JID", "The job's id", required};
  const Parameter reveal{"--reveal", "Show the arguments that logs hide"};
  const std::vector<Parameter> filter{
      {"-s,--set SET", "queue, schedule, retry, dead, parked or busy", required,
       one_of({"queue", "schedule", "retry", "dead", "parked", "busy"})},
      {"--class CLASS", "Only jobs of this class"},
      {"-q,--queue NAME", "Only jobs of this queue"},
      {"--jid JID", "Only this job"}};
  std::vector<Parameter> listing = filter;
  listing.front().kind = single;
  listing.front().help += " (default: queue)";
  listing.insert(listing.end(), {{"-n,--limit COUNT", "How many (default: 25)"},
                                 {"--offset COUNT", "How many to pass over first"},
                                 reveal});
  return {
      {"jobs", "List, retry, delete, export, import and cancel jobs"},
      {"jobs list",
       "List jobs, the oldest or earliest first",
       listing,
       {"jobs list --set dead --class MailJob", "jobs list --queue mail --offset 100"},
       with_session(list)},
      {"jobs show",
       "Find one job and show all of it",
       {jid, reveal},
       {"jobs show 65a90eac9b58596fce382bf9"},
       with_session(show)},
      {"jobs cancel",
       "Delete a waiting job, or stop a running one",
       {jid, reason_parameter()},
       {"jobs cancel 65a90eac9b58596fce382bf9"},
       with_session(cancel)},
      {"jobs retry",
       "Enqueue scheduled, retrying or dead jobs now",
       with_safeguards(filter),
       {"jobs retry --set dead --class MailJob --yes"},
       with_session(retry)},
      {"jobs delete",
       "Delete jobs for good",
       with_safeguards(filter),
       {"jobs delete --set retry --class MailJob --dry-run"},
       with_session(delete_jobs)},
      {"jobs export",
       "Print jobs as JSON lines, with all their arguments",
       filter,
       {"jobs export --set dead > dead.jsonl"},
       with_session(export_jobs)},
      {"jobs import",
       "Put exported jobs back",
       with_safeguards({{"FILE", "From `jobs export`, or - for standard input", required},
                        {"--again", "Also add the jobs that an earlier import of it has added"}}),
       {"jobs import dead.jsonl --yes"},
       with_session(import_jobs)},
  };
}

}  // namespace interlock::cli
