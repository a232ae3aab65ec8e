#include <nlohmann/json.hpp>

#include "base/cpu.h"
#include "burnish/optimize.h"
#include "burnish/version.h"
#include "service/api/planner.h"
#include "service/api/routes.h"
#include "service/settings.h"
#include "service/store/formats.h"
#include "service/support/instance_types.h"
#include "service/support/json.h"

namespace burnish::service {
namespace {

Json describe_group(const Group& group) {
  Json described = {{"name", group.name},
                    {"kind", group.kind()},
                    {"instance_types", Json::array()},
                    {"error", nullptr}};
  try {
    described["instance_types"] = group.instance_types();
  } catch (const Error& error) {
    described["error"] = error.what();
  }
  return described;
}

Json capabilities(const State& state) {
  Json answer = {{"version", BURNISH_VERSION},
                 {"instance_type", machine_key()},
                 {"levels", {"lossless", "fp16", "int8"}},
                 {"steps", step_names()},
                 {"roots", state.home.roots()},
                 {"output_path", state.home.output()},
                 {"trust_code", state.site.trust_code},
                 {"max_upload_bytes", state.max_upload_bytes}};
  std::map<std::string, std::vector<std::string>> groups_by_type;
  for (const std::unique_ptr<Group>& group : state.groups) {
    const Json& described = answer["resource_groups"].emplace_back(describe_group(*group));
    for (const Json& type : described["instance_types"])
      groups_by_type[type].push_back(group->name);
  }
  for (const auto& [type, groups] : groups_by_type) {
    answer["instance_types"].push_back(
        {{"name", type}, {"device", device_of(type)}, {"resource_groups", groups}});
  }
  for (const std::string& format : model_formats()) {
    answer["engine_versions"][format] = state.engines.reading(format);
  }
  return answer;
}

TaskFilter filter_in(const http::Request& request) {
  return {request.query("search"), request.query("tag"), request.query("status"),
          request.query("page", 1, 1, 1'000'000), request.query("page_size", 50, 1, 500)};
}

http::Response show_report(Tasks& tasks, const std::string& id) {
  tasks.completed(id);
  http::Response page =
      http::text_response(read_file(tasks.result_folder(id) / kHtmlReport), "text/html");
  // It may have come from a node, so it gets no say in this origin.
  page.headers["Content-Security-Policy"] =
      "sandbox; default-src 'none'; style-src 'unsafe-inline'";
  return page;
}

}  // namespace

void add_task_routes(http::Router& router, State& state) {
  Tasks& tasks = state.tasks;
  router.add("GET /api/v1/capabilities",
             [&](http::Request&) { return http::json_response(capabilities(state)); });
  router.add("GET /api/v1/tags", [&](http::Request&) {
    return http::json_response({{"tags", tasks.tags()}});
  });
  router.add("GET /api/v1/tasks", [&](http::Request& request) {
    return http::json_response(tasks.list(filter_in(request)));
  });
  router.add("POST /api/v1/tasks", [&](http::Request& request) {
    const Json created = tasks.create(plan_tasks(state, request.read_json()));
    state.group(as_text(created[0]["resource_group"]))->wake();
    return http::json_response({{"tasks", created}}, kCreated);
  });
  router.add("GET /api/v1/tasks/{}", [&](http::Request& request) {
    return http::json_response(tasks.show(request.parameters[0]));
  });
  router.add("DELETE /api/v1/tasks/{}", [&](http::Request& request) {
    tasks.remove(request.parameters[0]);
    return http::Response();
  });
  router.add("POST /api/v1/tasks/{}/stop", [&](http::Request& request) {
    const Attempt attempt = tasks.stop(request.parameters[0]);
    state.group(attempt.group)->halt(attempt);
    return http::json_response(tasks.show(attempt.task));
  });
  router.add("POST /api/v1/tasks/{}/restart", [&](http::Request& request) {
    const std::string& id = request.parameters[0];
    const Json plan = plan_again(state, tasks.show(id), request.read_json());
    tasks.restart(id, plan);
    state.group(as_text(plan["resource_group"]))->wake();
    return http::json_response(tasks.show(id));
  });
  router.add("PUT /api/v1/tasks/{}/tags", [&](http::Request& request) {
    Json body = request.read_json();
    if (body.is_array()) body = {{"tags", body}};
    expect_keys(body, {"tags"});
    tasks.set_tags(request.parameters[0], field(body, "tags", as_tags));
    return http::json_response(tasks.show(request.parameters[0]));
  });
  router.add("GET /api/v1/tasks/{}/log", [&](http::Request& request) {
    const int64_t offset = request.query("offset", 0, 0, 1'000'000'000);
    http::Response log =
        http::text_response(tasks.read_log(request.parameters[0], offset), "text/plain");
    log.headers["Log-Size"] = cat("{}", offset + log.body.size());
    return log;
  });
  router.add("GET /api/v1/tasks/{}/report",
             [&](http::Request& request) { return show_report(tasks, request.parameters[0]); });
}

}  // namespace burnish::service
