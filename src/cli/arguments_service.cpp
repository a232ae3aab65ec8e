#include "cli/arguments_service.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/format.h"
#include "cli/service/commands.h"
#include "service/settings.h"

namespace burnish::cli {
namespace {

using ServiceCommand = void (*)(const ServiceArguments&);

// One command, and the means to give it flags.
class Flags {
 public:
  Flags(CLI::App& parent, const char* name, const std::string& help, ServiceCommand command,
        ServiceArguments& arguments)
      : app(*parent.add_subcommand(name, help)), arguments_(arguments) {
    app.callback([&arguments, command] { arguments.command = command; });
  }

  Flags& client() {
    app.add_option("--server", arguments_.server, "Its address; the token is BURNISH_TOKEN")
        ->envname("BURNISH_SERVER")
        ->capture_default_str()
        ->type_name("URL");
    app.add_flag("--json", arguments_.json, "Print the server's answer");
    return *this;
  }
  Flags& subject(const char* name, const char* help) {
    app.add_option(name, arguments_.subject, help)->type_name("")->required();
    return *this;
  }
  // As a positional, CLI11 would take "[a,b]" for a list.
  Flags& words(const char* name, const char* help) {
    app.allow_extras()->footer(cat("{}...: {}", name, help));
    app.parse_complete_callback([&app = app, &words = arguments_.words] {
      words = app.remaining();
      const auto rest = std::ranges::find(words, "--");
      const auto is_flag = [](const std::string& word) { return word.starts_with("--"); };
      if (std::any_of(words.begin(), rest, is_flag)) throw CLI::ExtrasError(words);
      if (rest != words.end()) words.erase(rest);
    });
    return *this;
  }
  Flags& text(const std::string& key, const char* help, const char* type = "TEXT") {
    app.add_option(spellings(key), arguments_.texts[key], help)->type_name(type);
    return *this;
  }
  CLI::Option& list(const std::string& flags, const std::string& key, const char* help) {
    return *app.add_option(flags, arguments_.lists[key], help)->allow_extra_args(false);
  }
  Flags& flag(const std::string& name, const char* help) {
    app.add_flag("--" + name, arguments_.switches[name], help);
    return *this;
  }

  static std::string spellings(const std::string& key) {
    std::string dashed = key;
    std::ranges::replace(dashed, '_', '-');
    return dashed == key ? "--" + key : "--" + dashed + ",--" + key;
  }

  CLI::App& app;

 private:
  ServiceArguments& arguments_;
};

// Such as `burnish task`.
class Family {
 public:
  Family(CLI::App& parent, const char* name, const char* help, ServiceArguments& arguments)
      : app(*parent.add_subcommand(name, help)), arguments_(arguments) {
    app.require_subcommand(1);
  }

  Flags add(const char* name, const std::string& help, ServiceCommand command) {
    return Flags(app, name, help, command, arguments_).client();
  }

  CLI::App& app;

 private:
  ServiceArguments& arguments_;
};

void add_serve(CLI::App& app, ServiceArguments& arguments) {
  CLI::App& serve =
      Flags(app, "serve", "Run the service, or serve models alone", serve_command, arguments).app;
  service::ServeOptions& options = arguments.serve;
  const auto add = [&](const char* flag, auto& value, const char* type, const char* help) {
    return serve.add_option(flag, value, help)->type_name(type)->allow_extra_args(false);
  };
  CLI::Option* home = add("--home", options.home, "DIR", "Where the service keeps all it has");
  add("--model", arguments.served_models, "NAME=FILE", "An offline model to serve, with no home")
      ->excludes(home);
  add("--host", options.host, "ADDRESS", "Where to listen")->capture_default_str();
  add("--port", options.port, "N", "0 takes a free one")
      ->capture_default_str()
      ->check(CLI::Range(0, 65535));
  add("--queue", options.queue, "N", "How many requests may wait for each model")
      ->capture_default_str()
      ->check(CLI::Range(0, 65535));
  for (CLI::Option* option : {
           add("--root", options.roots, "DIR", "A folder that users may read and write in"),
           add("--tune-cpus,--tune_cpus", arguments.tune_cpus, "LIST",
               "CPUs for tasks alone, such as 2-3"),
           add("--engine", options.engines, "[NAME=]PATH", "Another Burnish that tasks may use"),
           add("--ray", arguments.clusters, "NAME=URL", "A resource group, by Ray's dashboard"),
           add("--public-url,--public_url", options.public_url, "URL",
               "This server, as Ray's nodes reach it"),
           add("--max-upload,--max_upload", options.max_upload_mb, "MB", "The largest upload")
               ->capture_default_str()
               ->check(CLI::Range(1, 1'000'000)),
           add("--python", options.python, "PATH", "The interpreter that exports PyTorch models"),
           serve.add_flag("--trust-code,--trust_code", options.trust_code,
                          "Accept formats that can run code when they are loaded"),
       }) {
    option->needs(home);
  }
}

void add_task_settings(Flags flags, ServiceArguments& arguments) {
  flags.text("name", "What to call it", "NAME");
  flags.list("--model", "models", "A registered model; repeat it for a task each")
      .type_name("NAME[:VERSION[:FILE]]");
  flags.text("output_path", "Where on the server it is to be saved", "DIR");
  flags.list("--tag,--tags", "tags", "Labels to find it by").delimiter(',')->type_name("TAGS");
  for (const service::Setting& setting : service::all_settings()) {
    const std::string key = setting.key;
    std::string names = Flags::spellings(key);
    // Those of `burnish optimize`, unless they mean something else here.
    if (key == "level") names += "," + Flags::spellings("optimization_level");
    if (key == "device_type" || key == "disabled_passes") names += cat(",--{}", setting.flag);
    if (setting.kind == service::Setting::kSwitch) {
      const auto set = [&arguments, key](int64_t count) { arguments.switches[key] = count > 0; };
      flags.app.add_flag_function(cat("{},!--no-{}", names, key), set, setting.help);
    } else if (setting.kind == service::Setting::kNames) {
      flags.list(names, key, setting.help).delimiter(',')->type_name("NAMES");
    } else {
      flags.app.add_option(names, arguments.texts[key], setting.help)
          ->type_name(setting.kind == service::Setting::kText ? "TEXT" : "N");
    }
  }
  flags.flag("wait", "Show progress until it ends, and fail unless it completes");
}

void add_task_family(CLI::App& app, ServiceArguments& arguments) {
  Family task(app, "task", "Optimize models on a server", arguments);
  const auto add = [&](const char* name, const char* help, ServiceCommand command) {
    return task.add(name, help, command).subject("ID", "The task's id");
  };
  add_task_settings(task.add("create", "Create a task for each model", task_create), arguments);
  task.add("list", "List tasks, the newest first", task_list)
      .text("search", "Part of a task's name or its model's")
      .text("tag", "Only those with this tag")
      .text("status", "queued, starting, accelerating, completed, failed or stopped")
      .text("page", "From 1", "N")
      .text("page_size", "50 if absent", "N");
  add("show", "Show a task", task_show).flag("log", "Print its log");
  add("stop", "Stop a task", task_stop);
  add_task_settings(add("restart", "Re-accelerate a failed or stopped task", task_restart),
                    arguments);
  add("save", "Save a completed task's model to the repository", task_save);
  add("tag", "Replace a task's tags", task_tag).words("TAG", "The new ones");
  add("delete", "Delete a task", task_delete);
}

// Gives the flags of `list` and `delete`.
std::vector<Flags> add_catalog_commands(Family& family, const char* catalog,
                                        ServiceArguments& arguments) {
  family.app.callback([&arguments, catalog] { arguments.catalog = catalog; });
  family.add("add", "Upload files, or register a path on the server", catalog_add)
      .subject("NAME", "What to call it")
      .words("FILE", "Files, folders or .zip archives to upload")
      .text("path", "A file or folder under one of the server's roots", "PATH")
      .text("version", "v1, v2 and so on if absent")
      .text("source", "imported (default) or trained");
  return {family.add("list", "List them, the newest first", catalog_list)
              .text("source", "Only those that are imported, or trained"),
          family.add("delete", "Delete one version, or all of them", catalog_delete)
              .subject("NAME", "Its name")
              .text("version", "All if absent")};
}

void add_model_family(CLI::App& app, ServiceArguments& arguments) {
  Family model(app, "model", "Look after a server's models", arguments);
  for (Flags& flags : add_catalog_commands(model, "models", arguments)) {
    flags.flag("optimized", "Optimized models instead, which go by their id or their task's");
  }
  model.add("deploy", "Serve a saved model, or swap it for the one of that name", model_deploy)
      .subject("ID", "Of the optimized model, or of its task")
      .text("name", "The service's name", "NAME")
      .text("threads", "For one request; the tuned count if absent", "N")
      .app.get_option("--name")
      ->required();
  model.add("download", "Fetch a saved model", model_download)
      .subject("ID", "Of the optimized model, or of its task")
      .flag("all", "A zip archive, with the original files too")
      .app.add_option("-o,--output", arguments.output, "Its own name if absent")
      ->type_name("FILE");
}

}  // namespace

void add_service_commands(CLI::App& app, ServiceArguments& arguments) {
  add_serve(app, arguments);
  add_task_family(app, arguments);
  add_model_family(app, arguments);

  Family dataset(app, "dataset", "Look after a server's test and calibration data", arguments);
  add_catalog_commands(dataset, "datasets", arguments);

  Family service(app, "service", "Look after a server's inference services", arguments);
  service.add("list", "List them", service_list);
  service.add("delete", "Remove one", service_delete).subject("NAME", "Its name");

  Flags worker(app, "worker", "Run a server's task on this node; Ray calls it", worker_command,
               arguments);
  worker.flag("resources", "Print what to give `ray start --resources`")
      .flag("describe", "Print this engine's version and formats, and the instance type");
  worker.app.add_option("ID", arguments.subject, "The task's id")->type_name("");
  worker.app.add_option("--server", arguments.server, "Its address")
      ->envname("BURNISH_SERVER")
      ->type_name("URL");
}

}  // namespace burnish::cli
