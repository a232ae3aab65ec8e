#include "service/serve.h"

#include <sys/resource.h>

#include <csignal>
#include <cstdlib>

#include "service/api/routes.h"
#include "service/http/server.h"
#include "service/support/ids.h"
#include "service/support/instance_types.h"
#include "service/support/process.h"

namespace burnish::service {
namespace {

// Less than the 30 that a container is given before it is killed.
constexpr double kDrainSeconds = 25;

void prepare_process(const ServeOptions& options) {
  hold_stop_signals();
  // sendfile cannot be told to keep quiet about a client that has gone.
  std::signal(SIGPIPE, SIG_IGN);
  stay_off(options.tune_cpus);
  // Looking for a GPU sets a variable, which is safe only before there are other threads.
  if (options.home) own_instance_types();
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    constexpr rlim_t kWanted = rlim_t{8} * http::Server::kMaxConnections;
    files.rlim_cur = std::max(files.rlim_cur, std::min(kWanted, files.rlim_max));
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

void load_models(const ServeOptions& options, Endpoints& endpoints, const Voice& voice) {
  for (const auto& [name, path] : options.models) {
    Endpoints::check_name(name);
    std::error_code ignored;
    Model model = load_privately(path, fs::temp_directory_path(ignored));
    for (const std::string& warning : model.warnings()) voice.warn(warning);
    endpoints.put(name, 1, std::move(model));
  }
}

}  // namespace

void serve(const ServeOptions& options, const Voice& voice) {
  prepare_process(options);
  http::Server server({options.host, cat("{}", options.port)});
  Endpoints endpoints(options.queue);
  load_models(options, endpoints, voice);
  std::optional<State> state;
  if (options.home) state.emplace(options, server.url(), endpoints);

  const bool is_given = !options.token.empty();
  const std::string token = is_given ? options.token : state ? state->home.token() : new_secret();
  http::Router router(token);
  add_inference_routes(router, endpoints, state ? &state->tasks : nullptr);
  if (state) {
    add_console_routes(router);
    add_catalog_routes(router, *state);
    add_task_routes(router, *state);
    add_deployment_routes(router, *state);
    add_worker_routes(router, *state);
  }

  const bool has_link = state && !is_given;
  voice.say(cat("Serving at {}/{}", server.url(), has_link ? "#token=" + token : ""));
  if (!is_given) voice.say("Token: " + token);
  server.start(router);
  while (!await_stop_signal(1e6)) continue;
  if (state) {
    for (const std::unique_ptr<Group>& group : state->groups) group->close();
  }
  if (server.drain(kDrainSeconds)) return;
  // Their threads still use all that would now be destroyed.
  voice.warn(cat("requests that were still running after {} s were cut off", kDrainSeconds));
  std::_Exit(EXIT_FAILURE);
}

}  // namespace burnish::service
