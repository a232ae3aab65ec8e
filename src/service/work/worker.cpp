#include "service/work/worker.h"

#include <nlohmann/json.hpp>

#include "base/timer.h"
#include "service/http/client.h"
#include "service/support/archive.h"
#include "service/support/instance_types.h"
#include "service/support/process.h"
#include "service/work/engines.h"
#include "service/work/run.h"

namespace burnish::service {
namespace {

// The server packs a model before it sends the first byte.
constexpr double kTransferPatience = 1800;
// How long the server may be away, as when it restarts, before the work is given up.
constexpr double kMaxAbsence = 600;
constexpr double kSecondsBetweenReports = 1;

class Worker {
 public:
  Worker(const std::string& task, const http::Url& server, const std::string& token)
      : route_("/worker/v1/tasks/" + http::escape(task)),
        server_(server, token, kTransferPatience),
        scratch_(fs::absolute(fs::temp_directory_path())) {}

  void work() {
    Json order;
    persist([&] { order = server_.call("POST", route_ + "/begin"); });
    const Site site = check_site(order);
    const Job job = fetch_inputs(order.at("job").get<Job>());
    const Watcher watcher = {[&](std::string_view line) { news_["lines"].push_back(line); },
                             [&](int percent, std::string_view phase) {
                               news_.update({{"progress", percent}, {"phase", phase}});
                             },
                             [&] { return keep_in_touch(); }};
    const fs::path result = run_job(job, site, scratch_ / "work", watcher);

    Contents contents;
    add_folder(contents, "result", result);
    add_folder(contents, "bank", site.bank);
    const fs::path archive = scratch_ / "result.zip";
    pack(contents, archive);
    persist([&] { report(); });
    persist([&] { server_.send("PUT", route_ + "/result", {"application/zip", {archive}}); });
  }

  void report_failure(std::string_view reason) {
    news_["error"] = reason;
    persist([&] { report(); });
  }

 private:
  Site check_site(const Json& order) const {
    const std::string path = order.at("engine_path");
    const Engine engine = path.empty() ? Engine::own() : Engine::at(path);
    const std::string version = order.at("engine_version");
    const std::string type = order.at("instance_type");
    if (engine.version != version) {
      fail("the node has Burnish {} at {}, and the task is for {}; install the same version",
           engine.version, engine.path.string(), version);
    }
    if (type != own_type_like(type)) {
      fail(
          "the node offers the instance type {}, but is {}; start it with --resources=\"$(burnish "
          "worker --resources)\"",
          type, join(own_instance_types(), " and "));
    }
    return {.engine = engine.path,
            .bank = scratch_ / "inputs/bank",
            .trust_code = order.at("trust_code")};
  }

  Job fetch_inputs(Job job) {
    const fs::path archive = scratch_ / "inputs.zip";
    persist([&] {
      discard(archive);
      server_.fetch(route_ + "/inputs", [&](const http::Head&, const Pieces& pieces) {
        write_new_file(archive, pieces);
      });
    });
    Allowance unlimited = {UINT64_MAX, SIZE_MAX};
    unpack(archive, scratch_ / "inputs", unlimited);
    discard(archive);
    for (std::string* path : {&job.folder, &job.test_data, &job.calib_data}) {
      if (!path->empty()) *path = scratch_ / "inputs" / inner_path(*path);
    }
    return job;
  }

  // Reports are also how a worker hears of a stop: the server then refuses its token.
  bool keep_in_touch() {
    if (await_stop_signal(0)) return false;
    if (since_try_.seconds() < kSecondsBetweenReports) return true;
    since_try_ = {};
    try_server([&] { report(); });
    return true;
  }

  void report() {
    server_.call("POST", route_ + "/news", news_);
    news_ = Json::object();
  }

  void persist(const std::function<void()>& call) {
    while (!try_server(call)) {
      if (await_stop_signal(kSecondsBetweenReports)) throw Abandoned();
    }
  }

  // False while the server is away.
  bool try_server(const std::function<void()>& call) {
    try {
      call();
      since_answer_ = {};
      has_met_ = true;
      return true;
    } catch (const http::Disconnected& error) {
      // One that has never answered is more likely at another address than restarting.
      if (since_answer_.seconds() < kMaxAbsence / (has_met_ ? 1 : 10)) return false;
      throw http::Disconnected(cat("{}; see the server's --public-url", error.what()));
    } catch (const Refusal& refusal) {
      if (refusal.status == kUnauthorized) throw Abandoned();
      if (refusal.status == kUnavailable) return false;
      throw;
    }
  }

  std::string route_;
  http::Client server_;
  Scratch scratch_;
  Json news_ = Json::object();
  Timer since_try_;
  Timer since_answer_;
  bool has_met_ = false;
};

}  // namespace

void work_on(const std::string& task, const http::Url& server, const std::string& token) try {
  // Ray stops a job with SIGTERM, and the files should go first.
  hold_stop_signals();
  Worker worker(task, server, token);
  try {
    worker.work();
  } catch (const Abandoned&) {
    throw;
  } catch (const http::Disconnected&) {
    throw;
  } catch (const std::exception& error) {
    worker.report_failure(as_refusal(error).what());
    throw;
  }
} catch (const Abandoned&) {
  fail("the task {} was stopped, or is not this worker's", task);
}

}  // namespace burnish::service
