#include "service/work/ray_group.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "optimize/words.h"
#include "service/support/json.h"
#include "service/support/text.h"

namespace burnish::service {
namespace {

// A submission blocks for up to 10 seconds while a head starts.
constexpr double kRayPatience = 20;
// Of one instance type. The head polls each waiting job, so thousands would choke it.
constexpr int kMaxSubmitted = 64;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// From where Ray's own clients take it. A cluster without tokens refuses a request that has one.
std::string ray_token() {
  if (lowercase(variable("RAY_AUTH_MODE")) == "disabled") return "";
  std::string token = variable("RAY_AUTH_TOKEN");
  std::string path = variable("RAY_AUTH_TOKEN_PATH");
  if (path.empty()) path = variable("HOME") + "/.ray/auth_token";
  if (std::error_code ignored; token.empty() && fs::exists(path, ignored)) token = read_file(path);
  return std::string(trimmed(token));
}

std::string submission_of(const Attempt& attempt) {
  return cat("burnish-{}-{}", attempt.task, attempt.number);
}

// A long message ends with its cause.
std::string reason_in(const Json& job) {
  constexpr size_t kTail = 1500;
  const std::string message = optional_field(job, "message", as_text).value_or("");
  if (message.size() <= kTail) return std::string(trimmed(message));
  return cat("{} ... {}", split_once(message, '\n').first, message.substr(message.size() - kTail));
}

}  // namespace

std::string ray_resource(std::string_view instance_type) {
  return cat("burnish:{}", instance_type);
}

RayGroup::RayGroup(std::string name, const http::Url& dashboard, const http::Url& server,
                   Tasks& tasks)
    : Group(std::move(name)),
      ray_(dashboard, ray_token(), kRayPatience),
      server_(to_string(server)),
      tasks_(tasks),
      rounds_([this](const std::stop_token& stop) { follow_all(stop); }) {}

std::vector<std::string> RayGroup::instance_types() const try {
  const Json answer = ray_.call(
      "GET",
      "/api/v0/nodes?limit=10000&filter_keys=state&filter_predicates=%3D&filter_values=ALIVE");
  const std::string prefix = ray_resource("");
  std::set<std::string> types;
  for (const Json& node : answer.at("data").at("result").at("result")) {
    for (const auto& resource : node.at("resources_total").items()) {
      if (resource.key().starts_with(prefix)) types.insert(resource.key().substr(prefix.size()));
    }
  }
  return {types.begin(), types.end()};
} catch (const std::exception& error) {
  refuse(kUnavailable, "the Ray cluster does not list its nodes: {}", error.what());
}

void RayGroup::halt(const Attempt& attempt) try {
  ray_.call("POST", cat("/api/jobs/{}/stop", submission_of(attempt)));
} catch (const Error&) {
  // The worker's token has lapsed, so it ends by itself within a second.
}

void RayGroup::follow_all(const std::stop_token& stop) {
  for (const Attempt& attempt : tasks_.unfinished(name, kMaxSubmitted)) {
    if (stop.stop_requested()) return;
    try {
      follow(attempt);
    } catch (const Error& error) {
      if (std::exchange(last_trouble_, error.what()) != error.what()) {
        tasks_.log(attempt, cat("Waiting for Ray: {}", error.what()));
      }
      if (dynamic_cast<const http::Disconnected*>(&error)) return;
    }
  }
}

// A worker reports its own end. What is left to see here is a job that ends without a word.
void RayGroup::follow(const Attempt& attempt) {
  const Json job = find_job(attempt);
  if (job.is_null()) {
    if (!attempt.has_begun) return submit(attempt);
    return tasks_.fail(attempt, "the Ray cluster has lost the job; its head may have restarted");
  }
  const std::string status = field(job, "status", as_text);
  if (status == "PENDING" || status == "RUNNING") return;

  const std::string cause = optional_field(job, "error_type", as_text).value_or("");
  const bool lost_node = cause == "JOB_SUPERVISOR_ACTOR_DIED";
  if (lost_node && attempt.has_begun) {
    return tasks_.fail(attempt, cat("the node that ran the task was lost. {}", reason_in(job)));
  }
  if (!lost_node && cause != "JOB_SUPERVISOR_ACTOR_START_TIMEOUT") {
    return tasks_.fail(attempt, cat("the Ray job ended as {}: {}", status, reason_in(job)));
  }
  if (std::ranges::count(instance_types(), attempt.instance_type) == 0) {
    return tasks_.fail(attempt, cat("no node of the instance type {} is left in the cluster",
                                    attempt.instance_type));
  }
  tasks_.retry(attempt, "Ray gave up waiting for a node, so the task is submitted again.");
  wake();
}

Json RayGroup::find_job(const Attempt& attempt) const try {
  return ray_.call("GET", "/api/jobs/" + submission_of(attempt));
} catch (const Refusal& refusal) {
  if (refusal.status != kNotFound) throw;
  return nullptr;
}

// The entrypoint goes through a shell, so it holds nothing that a user wrote.
void RayGroup::submit(const Attempt& attempt) const {
  const Json variables = {{"BURNISH_SERVER", server_}, {"BURNISH_TOKEN", attempt.secret}};
  ray_.call("POST", "/api/jobs/",
            {{"entrypoint", "burnish worker " + attempt.task},
             {"submission_id", submission_of(attempt)},
             {"entrypoint_resources", {{ray_resource(attempt.instance_type), 1}}},
             {"runtime_env", {{"env_vars", variables}}}});
  tasks_.log(attempt, cat("Submitted to Ray as {}.", submission_of(attempt)));
}

}  // namespace burnish::service
