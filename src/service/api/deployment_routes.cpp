#include <nlohmann/json.hpp>

#include "service/api/routes.h"
#include "service/support/archive.h"
#include "service/support/json.h"

namespace burnish::service {
namespace {

http::Response download(State& state, const Json& saved, bool wants_all) {
  const Places& places = state.home.places();
  const fs::path path =
      wants_all ? places.resolve(as_text(saved["path"])) : state.saved.offline_model(saved);
  const std::string name = path.filename();
  if (!fs::is_directory(path)) return http::file_response(path, name);

  Contents contents;
  for (const auto& [file, bytes] : places.list(path).files) contents[name / file] = path / file;
  const Scratch scratch(state.home.temporary());
  pack(contents, scratch / "download.zip");
  return http::file_response(scratch / "download.zip", name + ".zip");
}

}  // namespace

void add_deployment_routes(http::Router& router, State& state) {
  router.add("POST /api/v1/tasks/{}/save", [&](http::Request& request) {
    return http::json_response(state.saved.save(request.parameters[0]));
  });
  router.add("GET /api/v1/optimized-models", [&](http::Request&) {
    return http::json_response({{"optimized_models", state.saved.list()}});
  });
  router.add("GET /api/v1/optimized-models/{}/download", [&](http::Request& request) {
    return download(state, state.saved.get(request.parameters[0]), request.query("all") == "true");
  });
  router.add("DELETE /api/v1/optimized-models/{}", [&](http::Request& request) {
    state.saved.remove(request.parameters[0]);
    return http::Response();
  });

  router.add("GET /api/v1/services", [&](http::Request&) {
    return http::json_response({{"services", state.deployments.list()}});
  });
  router.add("POST /api/v1/services", [&](http::Request& request) {
    return http::json_response(state.deployments.deploy(request.read_json()), kCreated);
  });
  router.add("DELETE /api/v1/services/{}", [&](http::Request& request) {
    state.deployments.remove(request.parameters[0]);
    return http::Response();
  });
}

}  // namespace burnish::service
