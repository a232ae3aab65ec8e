// `burnish task`.
#include <chrono>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/arguments.h"
#include "cli/service/api.h"
#include "cli/service/commands.h"
#include "cli/terminal.h"
#include "formats/shapes/stated.h"
#include "service/settings.h"
#include "service/support/text.h"

namespace burnish::cli {
namespace {

std::string task_path(const std::string& id) { return "/tasks/" + service::http::escape(id); }

// From NAME[:VERSION[:FILE]], where the name of one of `models` may have colons of its own.
Json model_choice(const std::string& text, const Json& models) {
  std::string name(service::split_once(text, ':').first);
  for (const Json& model : models) {
    const std::string known = model.at("name");
    if (known.size() > name.size() && (text + ":").starts_with(known + ":")) name = known;
  }
  const std::string rest = text.substr(std::min(text.size(), name.size() + 1));
  const auto [version, file] = service::split_once(rest, ':');
  Json choice = {{"name", name}};
  if (!version.empty()) choice["version"] = version;
  if (!file.empty()) choice["file"] = file;
  return choice;
}

// A file may be in UTF-16, which JSON cannot carry, so what it says is written out again.
std::string tensor_info_in(const std::string& value) {
  if (!names_tensor_info_file(value)) return value;
  std::vector<std::string> lines;
  for (const InputShapes& input : read_tensor_info(value)) {
    std::vector<std::string> shapes;
    for (const Shape& shape : input.shapes) shapes.push_back(join(shape, "*"));
    const bool is_set = !input.is_range && shapes.size() > 1;
    lines.push_back(cat("{}:{}({})", input.name, input.dtype.value_or(DType::kFloat32),
                        is_set ? cat("{}", shapes) : join(shapes, ",")));
  }
  return join(lines, "\n");
}

Json given_settings(const ServiceArguments& arguments) {
  Json settings = given_fields(arguments);
  for (const service::Setting& setting : service::all_settings()) {
    const bool is_number =
        setting.kind == service::Setting::kNumber || setting.kind == service::Setting::kInteger;
    if (arguments.switches.contains(setting.key))
      settings[setting.key] = arguments.has(setting.key);
    if (is_number && settings.contains(setting.key)) {
      settings[setting.key] = number_in(settings[setting.key], setting.key);
    }
  }
  if (settings.contains("tensor_info"))
    settings["tensor_info"] = tensor_info_in(settings["tensor_info"]);
  if (settings.contains("models")) {
    const Json known = api_of(arguments).call("GET", "/models").at("models");
    for (Json& model : settings["models"]) model = model_choice(model, known);
  }
  return settings;
}

Json await_end(const service::http::Client& api, Json task) {
  ProgressDisplay display;
  while (task["finished"].is_null()) {
    const std::string phase = shown(task, "/phase");
    display.show(task["progress"], phase.empty() ? shown(task, "/status") : phase);
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    task = api.call("GET", task_path(task["id"]));
  }
  return task;
}

void print_tasks(const ServiceArguments& arguments, const Json& answer) {
  print_rows(arguments, answer, "tasks",
             {{"Id", "/id"},
              {"Name", "/name"},
              {"Status", "/status"},
              {"Progress", "/progress"},
              {"Speed-up", "/speedup"},
              {"Tags", "/tags"},
              {"Created", "/created"}});
}

void print_started(const ServiceArguments& arguments, Json tasks) {
  const bool waits = arguments.has("wait");
  for (Json& task : tasks) task = waits ? await_end(api_of(arguments), task) : task;
  print_tasks(arguments, {{"tasks", tasks}});
  for (const Json& task : tasks) {
    if (!waits || task["status"] == "completed") continue;
    if (task["status"] == "stopped") fail("the task {} was stopped", shown(task, "/id"));
    fail("the task {} failed: {}", shown(task, "/id"), shown(task, "/error"));
  }
}

}  // namespace

void task_create(const ServiceArguments& arguments) {
  const Json settings = given_settings(arguments);
  if (!settings.contains("name") || !settings.contains("models") ||
      !settings.contains("output_path")) {
    throw UsageError("a task needs --name, --model and --output-path");
  }
  print_started(arguments, api_of(arguments).call("POST", "/tasks", settings).at("tasks"));
}

void task_list(const ServiceArguments& arguments) {
  const Json page = api_of(arguments).call("GET", "/tasks" + given_query(arguments));
  print_tasks(arguments, page);
  if (page.at("total") > page["tasks"].size() && !arguments.json) {
    complain("note",
             cat("these are {} of {}; see --page", page["tasks"].size(), shown(page, "/total")));
  }
}

void task_show(const ServiceArguments& arguments) {
  const std::string path = task_path(arguments.subject);
  if (arguments.has("log")) {
    return api_of(arguments).fetch(path + "/log", [](const auto&, const service::Pieces& pieces) {
      for (std::string_view piece = pieces(); !piece.empty(); piece = pieces()) print(piece);
    });
  }
  constexpr Column kFacts[] = {{"Id", "/id"},
                               {"Name", "/name"},
                               {"Tags", "/tags"},
                               {"Model", "/model/name"},
                               {"Version", "/model/version"},
                               {"File", "/model/file"},
                               {"Level", "/level"},
                               {"Resource group", "/resource_group"},
                               {"Instance type", "/instance_type"},
                               {"Output path", "/settings/output_path"},
                               {"Status", "/status"},
                               {"Progress", "/progress"},
                               {"Baseline", "/report/overall/baseline"},
                               {"Optimized", "/report/overall/optimized"},
                               {"Speed-up", "/speedup"},
                               {"Saved as", "/optimized_model"},
                               {"Error", "/error"}};
  const Json task = api_of(arguments).call("GET", path);
  std::vector<std::string> lines;
  for (const auto& [title, pointer] : kFacts) {
    const std::string value = shown(task, pointer);
    if (!value.empty()) lines.push_back(cat("{:<16}{}", title, value));
  }
  print_line(arguments, task, join(lines, "\n"));
}

void task_stop(const ServiceArguments& arguments) {
  const Json task = api_of(arguments).call("POST", task_path(arguments.subject) + "/stop");
  print_line(arguments, task, "Stopped " + shown(task, "/name"));
}

void task_restart(const ServiceArguments& arguments) {
  const std::string path = task_path(arguments.subject) + "/restart";
  print_started(arguments,
                Json::array({api_of(arguments).call("POST", path, given_settings(arguments))}));
}

void task_save(const ServiceArguments& arguments) {
  const Json saved = api_of(arguments).call("POST", task_path(arguments.subject) + "/save");
  print_line(arguments, saved,
             cat("Saved as {}, in {}", shown(saved, "/id"), shown(saved, "/path")));
}

void task_tag(const ServiceArguments& arguments) {
  const Json task = api_of(arguments).call("PUT", task_path(arguments.subject) + "/tags",
                                           {{"tags", arguments.words}});
  print_line(arguments, task, "Tags: " + shown(task, "/tags"));
}

void task_delete(const ServiceArguments& arguments) {
  const Json answer = api_of(arguments).call("DELETE", task_path(arguments.subject));
  print_line(arguments, answer, "Deleted " + arguments.subject);
}

}  // namespace burnish::cli
