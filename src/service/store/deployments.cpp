#include "service/store/deployments.h"

#include <nlohmann/json.hpp>

#include "base/thread_pool.h"
#include "service/support/ids.h"
#include "service/support/instance_types.h"
#include "service/support/json.h"

namespace burnish::service {
namespace {

constexpr std::string_view kSelectServices =
    "SELECT services.name AS name, version, deployed, saved_model AS optimized_model,"
    " saved_models.name AS model_name, task, instance_type, threads "
    "FROM services JOIN saved_models ON saved_models.id = saved_model";

std::string as_service_name(const Json& value) {
  std::string name = as_text(value);
  Endpoints::check_name(name);
  return name;
}

int as_threads(const Json& value) { return static_cast<int>(as_integer(value, 0, kMaxThreads)); }

}  // namespace

Deployments::Deployments(Home& home, SavedModels& saved, Endpoints& endpoints)
    : database_(home.database()),
      temporary_(home.temporary()),
      saved_(saved),
      endpoints_(endpoints) {
  for (const Json& service : database_.rows(std::string(kSelectServices), {})) {
    try {
      const Json model = saved_.get(service["optimized_model"]);
      check_instance_type(model, own_type_like(as_text(model["instance_type"])));
      endpoints_.put(service["name"], service["version"], load(model, service["threads"]));
    } catch (const std::exception& error) {
      errors_[service["name"]] = as_refusal(error).what();
    }
  }
}

Json Deployments::deploy(const Json& request) {
  expect_keys(request, {"name", "task", "optimized_model", "instance_type", "threads"});
  const std::string name = field(request, "name", as_service_name);
  const int threads = optional_field(request, "threads", as_threads).value_or(0);
  const auto by_id = [&](const Json& id) { return saved_.get(as_text(id)); };
  const auto by_task = [&](const Json& id) { return saved_.of_task(as_text(id)); };
  const Json saved = member(request, "optimized_model") ? field(request, "optimized_model", by_id)
                                                        : field(request, "task", by_task);
  const auto wanted = optional_field(request, "instance_type", as_text);
  const std::string& own = own_type_like(as_text(saved["instance_type"]));
  check_instance_type(saved, wanted.value_or(own));
  check_instance_type(saved, own);
  Model model = load(saved, threads);

  const std::scoped_lock lock(mutex_);
  database_.transaction([&] {
    saved_.get(saved["id"]);  // It may have been deleted as it loaded.
    database_.change(
        "INSERT INTO services VALUES (?1, 1, ?2, ?3, ?4) ON CONFLICT (name) DO UPDATE "
        "SET version = version + 1, saved_model = ?2, threads = ?3, deployed = ?4",
        {name, saved["id"], threads, time_now()});
  });
  const Json service = database_.row(cat("{} WHERE services.name = ?", kSelectServices), {name});
  endpoints_.put(name, service["version"], std::move(model));
  errors_.erase(name);
  return describe(service);
}

Json Deployments::list() {
  const std::scoped_lock lock(mutex_);
  Json services = database_.rows(cat("{} ORDER BY services.name", kSelectServices), {});
  for (Json& service : services) service = describe(service);
  return services;
}

void Deployments::remove(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (!database_.change("DELETE FROM services WHERE name = ?", {name})) {
    refuse(kNotFound, "there is no service named '{}'", name);
  }
  endpoints_.remove(name);
  errors_.erase(name);
}

void Deployments::check_instance_type(const Json& saved, const std::string& wanted) {
  const std::string own = saved["instance_type"];
  if (own == wanted) return;
  Json settings = saved_.settings(saved["id"]);
  settings["instance_type"] = wanted;
  settings.erase("resource_group");
  if (device_of(own) != device_of(wanted)) settings.erase("device_type");
  Refusal refusal(kConflict, cat("the model was optimized for the instance type {}, not {}; "
                                 "re-optimize it for this one",
                                 own, wanted));
  refusal.details = std::make_shared<Json>(Json{{"reoptimize", settings}});
  throw std::move(refusal);
}

Model Deployments::load(const Json& saved, int threads) const {
  const fs::path path = saved_.offline_model(saved);
  if (fs::is_directory(path)) {
    unsupported("a model in several parts needs Python to run; download it and use burnish.load");
  }
  return load_privately(path, temporary_, threads);
}

Json Deployments::describe(Json service) {
  const std::string name = service["name"];
  const std::shared_ptr<Endpoint> endpoint = endpoints_.find(name);
  const Traffic traffic = endpoint ? endpoint->traffic() : Traffic();
  const double mean_ms = 1e3 * traffic.seconds / static_cast<double>(traffic.answered);
  service.update({{"status", endpoint ? "ready" : "failed"},
                  {"error", endpoint ? Json() : Json(errors_[name])},
                  {"url", cat("/v2/models/{}/infer", name)},
                  {"requests", traffic.answered},
                  {"errors", traffic.failed + traffic.refused},
                  {"mean_ms", traffic.answered > 0 ? Json(mean_ms) : Json()}});
  return service;
}

}  // namespace burnish::service
