// The server's end of work/worker.cpp. A worker's token opens these routes for one attempt at one
// task, and nothing else.
#include <nlohmann/json.hpp>

#include "service/api/routes.h"
#include "service/support/archive.h"
#include "service/support/ids.h"
#include "service/support/json.h"
#include "tune/bank_upkeep.h"

namespace burnish::service {
namespace {

// A result may be larger than any upload, as one under a root can be.
constexpr uint64_t kMaxResultBytes = 1'000'000'000'000;

// The job as a worker sees it, with its paths within the archive of inputs.
Job relocated(Job job) {
  const auto move = [](std::string& path, const fs::path& name) {
    if (!path.empty()) path = fs::is_directory(path) ? name : name / fs::path(path).filename();
  };
  move(job.folder, "model");
  move(job.test_data, "test_data");
  move(job.calib_data, "calib_data");
  job.output_path.clear();
  return job;
}

http::Response begin_work(State& state, const Attempt& attempt, http::Request& /*request*/) {
  const Engine& engine = state.engines.named(attempt.job.engine);
  check_trust(attempt.job, state.site);
  state.tasks.begin(attempt);
  const bool is_own = engine.path == state.site.engine;
  return http::json_response({{"job", relocated(attempt.job)},
                              {"instance_type", attempt.instance_type},
                              {"engine_path", is_own ? "" : engine.path.string()},
                              {"engine_version", engine.version},
                              {"trust_code", state.site.trust_code}});
}

// The bank only saves time, so a fault in it fails no task.
void copy_bank(State& state, const Attempt& attempt, const fs::path& from, const fs::path& into) {
  std::vector<std::string> warnings;
  try {
    if (fs::exists(from)) merge_bank(from, into, warnings);
  } catch (const Error& error) {
    warnings.emplace_back(error.what());
  }
  for (const std::string& warning : warnings) state.tasks.log(attempt, "warning: " + warning);
}

http::Response send_inputs(State& state, const Attempt& attempt, http::Request& /*request*/) {
  const Job& job = attempt.job;
  const Job there = relocated(job);
  const Places& places = state.home.places();
  check_inputs(job, places);
  Contents contents;
  for (const auto path : {&Job::folder, &Job::test_data, &Job::calib_data}) {
    if (fs::is_regular_file(job.*path)) contents[there.*path] = job.*path;
    if (!fs::is_directory(job.*path)) continue;
    for (const auto& [file, bytes] : places.list(job.*path).files) {
      contents[there.*path / file] = job.*path / file;
    }
  }
  // A copy, as tasks write to the bank all the time.
  const Scratch scratch(state.home.temporary());
  copy_bank(state, attempt, state.home.bank(), scratch / "bank");
  add_folder(contents, "bank", scratch / "bank");
  pack(contents, scratch / "inputs.zip");
  return http::file_response(scratch / "inputs.zip", "inputs.zip");
}

http::Response take_news(State& state, const Attempt& attempt, http::Request& request) {
  const Json news = request.read_json();
  if (const Json* lines = member(news, "lines")) {
    for (const Json& line : as_list(*lines, SIZE_MAX)) state.tasks.log(attempt, as_text(line));
  }
  if (const Json* percent = member(news, "progress")) {
    state.tasks.advance(attempt, static_cast<int>(as_integer(*percent, 0, 100)),
                        field(news, "phase", as_text));
  }
  if (const Json* error = member(news, "error")) state.tasks.fail(attempt, as_text(*error));
  return {};
}

http::Response take_result(State& state, const Attempt& attempt, http::Request& request) {
  request.limit(kMaxResultBytes);
  const Scratch scratch(state.home.temporary());
  write_new_file(scratch / "result.zip", [&] { return request.read_piece(); });
  Allowance allowance = {kMaxResultBytes};
  unpack(scratch / "result.zip", scratch / "files", allowance);
  copy_bank(state, attempt, scratch / "files/bank", state.home.bank());
  state.tasks.complete(attempt, scratch / "files/result");
  return {};
}

}  // namespace

void add_worker_routes(http::Router& router, State& state) {
  const auto add = [&](const char* method, const char* step, auto handler) {
    const auto guarded = [&state, handler](http::Request& request) {
      const std::optional<Attempt> attempt = state.tasks.unfinished(request.parameters[0]);
      if (!attempt || !is_same_secret(request.token(), attempt->secret)) {
        refuse(kUnauthorized, "the token is not that of a running task");
      }
      return handler(state, *attempt, request);
    };
    router.add(cat("{} /worker/v1/tasks/{{}}/{}", method, step), guarded, http::Access::kOpen);
  };
  add("POST", "begin", begin_work);
  add("GET", "inputs", send_inputs);
  add("POST", "news", take_news);
  add("PUT", "result", take_result);
}

}  // namespace burnish::service
