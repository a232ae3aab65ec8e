#include "service/api/planner.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "optimize/words.h"
#include "service/settings.h"
#include "service/store/formats.h"
#include "service/support/instance_types.h"
#include "service/support/json.h"

namespace burnish::service {
namespace {

// With Python's names for two settings made ours.
Json with_known_keys(Json request) {
  for (const auto& [pythons, ours] :
       {std::pair("optimization_level", "level"), std::pair("disable_passes", "disabled_passes")}) {
    if (!request.contains(pythons)) continue;
    request.emplace(ours, request[pythons]);
    request.erase(pythons);
  }
  std::vector<std::string_view> keys = {"name", "tags", "models", "output_path"};
  for (const Setting& setting : all_settings()) keys.emplace_back(setting.key);
  expect_keys(request, keys);
  return request;
}

// The first of `offered` if the user has no wish.
std::string pick(const Json* wanted, const std::vector<std::string>& offered) {
  if (offered.empty()) fail("none is on offer");
  if (!wanted) return offered[0];
  if (std::ranges::count(offered, as_text(*wanted)) > 0) return *wanted;
  fail("'{}' is not on offer; use {}", as_text(*wanted), join(offered, " or "));
}

std::string_view wanted_device(const Json& settings) {
  const Json* device = member(settings, "device_type");
  return device && device->is_string() && lowercase(as_text(*device)) == "gpu" ? "gpu" : "cpu";
}

// A GPU is used only if it is asked for, as the device or by its type.
std::string pick_type(const Json& settings, std::vector<std::string> types) {
  const std::string_view device = wanted_device(settings);
  if (const Json* wanted = member(settings, "instance_type")) {
    std::string type = pick(wanted, types);
    if (member(settings, "device_type") && device_of(type) != device) {
      fail("{} does not suit the device_type {}", type, as_text(settings["device_type"]));
    }
    return type;
  }
  std::erase_if(types, [&](const std::string& type) { return device_of(type) != device; });
  if (types.empty() && device == "gpu") fail("the group has no machine with a GPU");
  if (types.size() > 1) fail("is needed; the group has {}", join(types, " and "));
  return pick(nullptr, types);
}

void settle_machine(const State& state, Json& settings) {
  std::vector<std::string> names;
  for (const std::unique_ptr<Group>& group : state.groups) names.push_back(group->name);
  const std::string group =
      blaming("resource_group", [&] { return pick(member(settings, "resource_group"), names); });
  const std::vector<std::string> types =
      blaming("resource_group", [&] { return state.group(group)->instance_types(); });
  const std::string type = blaming("instance_type", [&] { return pick_type(settings, types); });
  settings.update({{"resource_group", group}, {"instance_type", type}});
}

fs::path choose_output(const State& state, const Json& value) {
  const std::string text = as_text(value);
  if (text.empty()) fail("is empty");
  fs::path output = state.home.places().resolve(state.home.output() / text);
  fs::path existing = output;
  while (!fs::exists(existing)) existing = existing.parent_path();
  if (!fs::is_directory(existing)) fail("{} is a file, not a folder", existing.string());
  return output;
}

// Gives its path, and leaves its id in the settings.
std::string choose_data(State& state, Json& settings, const char* key, Json& entries) {
  if (!member(settings, key)) return "";
  const Json entry = field(
      settings, key, [&](const Json& value) { return state.datasets.find_by_id_or_name(value); });
  settings[key] = entry["id"];
  entries.push_back(entry["id"]);
  const fs::path folder = as_text(entry["path"]);
  return entry["files"].size() == 1 ? folder / as_text(entry["files"][0]["path"]) : folder;
}

// A SavedModel's folder has no name of its own.
std::string result_name(const ChosenModel& model) {
  constexpr size_t kMaxStemBytes = 200;
  const std::string stem = fs::path(model.job.file).stem();
  const bool is_usable = !stem.starts_with('.') && stem.size() <= kMaxStemBytes;
  return (is_usable ? stem : "model") + ".burnish";
}

Json plan_task(State& state, const ChosenModel& model, const fs::path& output, Json settings) {
  Job job = model.job;
  Json entries = Json::array({model.id});
  job.test_data = choose_data(state, settings, "test_data", entries);
  job.calib_data = choose_data(state, settings, "calib_data", entries);
  job.tensor_info = settings.value("tensor_info", "");
  job.source_flags = flags_of(settings, true);
  job.flags = flags_of(settings, false);
  if (device_of(as_text(settings["instance_type"])) != wanted_device(settings)) {
    job.flags.emplace_back("--device=gpu");
  }
  job.needs_scales = settings.value("qat", false);
  job.result = result_name(model);
  job.output_path = output;
  job.engine = blaming("engine_version", [&] {
    return pick(member(settings, "engine_version"), state.engines.reading(model.format));
  });
  blaming("weights", [&] {
    if (!member(settings, "weights")) return;
    job.weights = inner_path(settings["weights"]);
    if (!model.listing.files.contains(job.weights)) fail("the model's folder has no such file");
  });
  blaming("models", [&] { check_trust(job, state.site); });
  blaming("output_path", [&] { check_apart(output, model.listing); });

  Json chosen = {{"name", model.name}, {"version", model.version}, {"file", job.file}};
  settings.update({{"models", Json::array({chosen})},
                   {"output_path", job.output_path},
                   {"engine_version", job.engine}});
  chosen["format"] = model.format;
  Json plan = {{"model", chosen}, {"entries", entries}, {"job", job}};
  for (const char* key : {"name", "tags", "level", "resource_group", "instance_type"}) {
    plan[key] = settings[key];
  }
  settings.erase("tags");
  plan["settings"] = std::move(settings);
  return plan;
}

Json plan_named(State& state, const Json& request, const std::string& name, size_t most) {
  Json settings = read_settings(request);
  settings.emplace("level", "lossless");
  settings["tags"] = member(request, "tags") ? field(request, "tags", as_tags) : Json::array();
  const std::vector<ChosenModel> models = field(request, "models", [&](const Json& choices) {
    std::vector<ChosenModel> chosen;
    for (const Json& choice : as_list(choices, most)) chosen.push_back(choose_model(state, choice));
    if (chosen.empty()) fail("is empty");
    return chosen;
  });
  const fs::path output =
      field(request, "output_path", [&](const Json& value) { return choose_output(state, value); });
  settle_machine(state, settings);

  Json plans = Json::array();
  for (const ChosenModel& model : models) {
    settings["name"] = models.size() == 1
                           ? name
                           : cat("{}-{}-{}#{}", name, model.name, model.version, plans.size() + 1);
    plans.push_back(plan_task(state, model, output, settings));
  }
  return plans;
}

}  // namespace

ChosenModel choose_file(State& state, const Json& entry, const std::optional<std::string>& file) {
  std::vector<std::string> paths;
  for (const Json& each : entry["files"]) paths.push_back(each["path"]);
  const bool is_named = file && !file->empty();
  // A folder that is one model also answers to the name of any file in it.
  const auto is_meant = [&](const fs::path& path) {
    return path == "." || is_within(fs::path(*file).lexically_normal(), path);
  };
  const auto found = is_named ? std::ranges::find_if(paths, is_meant) : paths.begin();
  if (is_named ? found == paths.end() : paths.size() > 1) {
    fail("the file of '{}' must be {}", as_text(entry["name"]), join(paths, " or "));
  }
  const std::string format = entry["files"][found - paths.begin()]["format"];
  ChosenModel model = {entry["id"], entry["name"], entry["version"], format,
                       state.home.places().list(as_text(entry["path"]))};
  model.job = {.folder = entry["path"],
               .file = *found,
               .weights = find_weights({*found, format}, model.listing),
               .runs_code = runs_code(format)};
  return model;
}

ChosenModel choose_model(State& state, const Json& choice) {
  expect_keys(choice, {"name", "version", "file"});
  const Json entry = state.models.find(field(choice, "name", as_text),
                                       optional_field(choice, "version", as_version));
  return choose_file(state, entry, optional_field(choice, "file", as_text));
}

Json plan_tasks(State& state, const Json& given) {
  const Json request = with_known_keys(given);
  return plan_named(state, request, field(request, "name", as_name), kMaxModelsInRequest);
}

Json plan_again(State& state, const Json& task, const Json& given) {
  const Json edits = with_known_keys(given);
  Json request = task["settings"];
  if (edits.value("resource_group", request["resource_group"]) != request["resource_group"]) {
    request.erase("instance_type");
  }
  // Of the device and the instance type, the one that is edited decides.
  if (member(edits, "device_type") &&
      wanted_device(edits) != device_of(as_text(task["instance_type"]))) {
    request.erase("instance_type");
  } else if (const Json* type = member(edits, "instance_type");
             type && type->is_string() && device_of(as_text(*type)) != wanted_device(request)) {
    request.erase("device_type");
  }
  request.update(edits);
  // A name that was put together for one of several models may be longer than one can be typed.
  const std::string name =
      request["name"] == task["name"] ? as_text(task["name"]) : field(request, "name", as_name);
  return plan_named(state, request, name, 1)[0];
}

}  // namespace burnish::service
