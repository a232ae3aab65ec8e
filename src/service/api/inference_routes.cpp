#include <nlohmann/json.hpp>

#include "burnish/version.h"
#include "service/api/routes.h"
#include "service/inference/metrics.h"
#include "service/inference/protocol.h"

namespace burnish::service {
namespace {

struct Target {
  std::string name;
  std::shared_ptr<Endpoint> endpoint;
  std::shared_ptr<Version> version;
};

Target find_target(const Endpoints& endpoints, const std::vector<std::string>& parameters) {
  Target target = {parameters[0], endpoints.find(parameters[0])};
  if (!target.endpoint) refuse(kNotFound, "no model is deployed as '{}'", target.name);
  target.version = target.endpoint->version();
  if (parameters.size() > 1 && parameters[1] != cat("{}", target.version->number)) {
    refuse(kNotFound, "'{}' is at version {}", target.name, target.version->number);
  }
  return target;
}

http::Response infer(const Target& target, http::Request& request) {
  Version& version = *target.version;
  // Before the body is read, so that the queue also bounds the memory.
  Endpoint::Ticket ticket(*target.endpoint);
  const Inference inference = read_inference(request, version.model);
  http::Response response =
      answer_inference(inference, target.name, version, ticket.run(version, inference.inputs));
  ticket.succeed();
  return response;
}

Json repository_index(const Endpoints& endpoints) {
  Json index = Json::array();
  for (const auto& [name, endpoint] : endpoints.all()) {
    index.push_back(
        {{"name", name}, {"version", cat("{}", endpoint->version()->number)}, {"state", "READY"}});
  }
  return index;
}

}  // namespace

void add_inference_routes(http::Router& router, const Endpoints& endpoints, Tasks* tasks) {
  const auto add_fixed = [&](const char* route, const Json& answer, http::Access access) {
    router.add(
        route, [answer](http::Request&) { return http::json_response(answer); }, access);
  };
  // Nothing is answered until every model is loaded, so a server that answers is ready.
  add_fixed("GET /api/v1/health", {{"status", "ok"}}, http::Access::kOpen);
  add_fixed("GET /v2/health/live", {{"live", true}}, http::Access::kOpen);
  add_fixed("GET /v2/health/ready", {{"ready", true}}, http::Access::kOpen);
  add_fixed("GET /v2",
            {{"name", "burnish"},
             {"version", BURNISH_VERSION},
             {"extensions", Json::array({"binary_tensor_data", "model_configuration"})}},
            http::Access::kToken);

  const auto add_model = [&](const char* method, const char* rest, auto answer) {
    const auto handler = [&endpoints, answer](http::Request& request) {
      return answer(find_target(endpoints, request.parameters), request);
    };
    router.add(cat("{} /v2/models/{{}}/{}", method, rest), handler);
    router.add(cat("{} /v2/models/{{}}/versions/{{}}/{}", method, rest), handler);
  };
  add_model("POST", "infer", infer);
  add_model("GET", "", [](const Target& target, http::Request&) {
    return http::json_response(model_metadata(target.name, *target.version));
  });
  add_model("GET", "config", [](const Target& target, http::Request&) {
    return http::json_response(model_config(target.name, *target.version));
  });
  add_model("GET", "ready", [](const Target& target, http::Request&) {
    return http::json_response({{"name", target.name}, {"ready", true}});
  });

  router.add("POST /v2/repository/index",
             [&](http::Request&) { return http::json_response(repository_index(endpoints)); });
  router.add("GET /metrics", [&endpoints, tasks](http::Request&) {
    const auto counts = tasks ? tasks->count_by_status() : std::map<std::string, int64_t>();
    return http::text_response(write_metrics(endpoints, counts), "text/plain; version=0.0.4");
  });
}

}  // namespace burnish::service
