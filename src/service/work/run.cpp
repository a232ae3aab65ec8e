#include "service/work/run.h"

#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/file.h"
#include "optimize/exported/export.h"
#include "service/support/json.h"
#include "service/support/process.h"
#include "service/support/text.h"

namespace burnish::service {
namespace {

// Takes a line such as "[Progress] 42%, phase: fold_constants."
void pass_on_progress(std::string_view line, const Watcher& watcher) {
  constexpr std::string_view kStart = "[Progress] ";
  if (!line.starts_with(kStart) || !line.ends_with('.')) return;
  const auto [digits, rest] = split_once(line.substr(kStart.size()), '%');
  const std::optional<int64_t> percent = whole_number(digits);
  const std::string_view phase = trimmed(split_once(rest, ':').second);
  if (percent) watcher.progress(static_cast<int>(*percent), phase.substr(0, phase.size() - 1));
}

[[noreturn]] void fail_with_status(int status, const std::string& error) {
  if (WIFSIGNALED(status)) {
    fail("the engine died of signal {} ({}){}", WTERMSIG(status), strsignal(WTERMSIG(status)),
         WTERMSIG(status) == SIGKILL ? "; memory may have run out" : "");
  }
  if (!error.empty()) fail("{}", trimmed(error));
  fail("the engine ended with status {}; see the log", WEXITSTATUS(status));
}

// Gives what it printed.
std::string call_engine(const Invocation& invocation, const Watcher& watcher) {
  constexpr std::string_view kErrorLabel = "error: ";
  constexpr size_t kMaxKeptBytes = size_t{1} << 24;
  std::string output;
  std::string error;
  const auto keep = [](std::string& text, std::string_view line) {
    if (text.size() < kMaxKeptBytes) text.append(line).append("\n");
  };
  const auto hear_error = [&](std::string_view line) {
    // An error is the last thing that the engine says, and may take several lines.
    if (!error.empty()) return keep(error, line);
    if (line.starts_with(kErrorLabel)) return keep(error, line.substr(kErrorLabel.size()));
    watcher.log(line);
    pass_on_progress(line, watcher);
  };
  const std::optional<int> status = run_process(
      invocation,
      {[&](std::string_view line) { keep(output, line); }, hear_error, watcher.is_wanted});
  // A service manager signals us along with the engine, and we may be the later to hear.
  if (status && WIFSIGNALED(*status) && WTERMSIG(*status) == SIGTERM) {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
  if (!status || !watcher.is_wanted()) throw Abandoned();
  if (*status != 0) fail_with_status(*status, error);
  return output;
}

// Flags are written with `=` and paths are absolute, so that no user's text can become a flag.
Invocation invoke(const char* command, const Job& job, const Site& site, const fs::path& folder) {
  check_trust(job, site);
  fs::create_directories(folder);
  std::vector<std::string> arguments = {site.engine, command, job.model()};
  arguments.insert(arguments.end(), job.source_flags.begin(), job.source_flags.end());
  if (!job.weights.empty()) arguments.push_back(cat("--weights={}/{}", job.folder, job.weights));
  if (!site.python.empty()) arguments.push_back("--python=" + site.python);
  if (site.trust_code) arguments.emplace_back("--trust-code");
  if (!job.tensor_info.empty()) {
    const std::string path = folder / "tensor_info.txt";
    AtomicFile file(path);
    file.write(job.tensor_info);
    file.commit();
    arguments.push_back("--tensor-info=" + path);
  }
  return {std::move(arguments), folder, site.cpus};
}

void check_scales(const Json& model_info) {
  for (const auto& item : model_info.at("operators").items()) {
    for (const char* mark : {"Quant", "Dequant", "QLinear", "Integer", "QGemm", "NBits"}) {
      if (has_part(item.key(), mark)) return;
    }
  }
  fail(
      "QAT is on, but the model carries no quantization scales; turn it off, or give a model from "
      "quantization-aware training");
}

}  // namespace

void check_trust(const Job& job, const Site& site) {
  // The file is looked at again, since one under a root can change after it is registered.
  if (site.trust_code || !(job.runs_code || needs_export(job.model().string()))) return;
  refuse(kForbidden,
         "{} can run code when it is loaded, which the operator must allow with "
         "`burnish serve --trust-code`",
         job.model().filename().string());
}

fs::path run_job(const Job& job, const Site& site, const fs::path& folder, const Watcher& watcher) {
  // What needs an export is judged from its report, as one export is slow enough.
  if (job.needs_scales && !job.runs_code) check_scales(inspect_job(job, site, folder, watcher));

  Invocation fresh = invoke("optimize", job, site, folder);
  fs::path result = folder / "result";
  discard(result);
  fs::create_directory(result);
  std::vector<std::string>& arguments = fresh.arguments;
  arguments.insert(arguments.end(), job.flags.begin(), job.flags.end());
  const auto add = [&](const char* flag, const fs::path& path) {
    if (!path.empty()) arguments.push_back(cat("--{}={}", flag, path.string()));
  };
  add("test-data", job.test_data);
  add("calib-data", job.calib_data);
  add("bank", site.bank);
  add("output", result / job.result);
  add("report", result / kJsonReport);
  add("report", result / kHtmlReport);

  std::optional<std::string> printed;
  if (fs::exists(folder / "burnish_workspace")) {
    Invocation resumed = fresh;
    resumed.arguments.emplace_back("--resume");
    try {
      printed = call_engine(resumed, watcher);
    } catch (const Error& error) {
      watcher.log(cat("It starts afresh, as it could not resume: {}", error.what()));
    }
  }
  if (!printed) printed = call_engine(fresh, watcher);
  for (const std::string_view line : split(trimmed(*printed), '\n')) {
    // The files are about to move.
    if (!line.starts_with("Wrote ")) watcher.log(line);
  }
  if (job.needs_scales) check_scales(parse_json(read_file(result / kJsonReport)).at("model_info"));
  return result;
}

Json inspect_job(const Job& job, const Site& site, const fs::path& folder, const Watcher& watcher) {
  Invocation invocation = invoke("inspect", job, site, folder);
  invocation.arguments.emplace_back("--json");
  return parse_json(call_engine(invocation, watcher));
}

std::string find_shapes(const Job& job, const Site& site, const fs::path& folder,
                        const Watcher& watcher) {
  Invocation invocation = invoke("inspect", job, site, folder);
  invocation.arguments.emplace_back("--shapes");
  return call_engine(invocation, watcher);
}

}  // namespace burnish::service
