// `burnish model`, `dataset` and `service`.
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "cli/arguments.h"
#include "cli/service/api.h"
#include "cli/service/commands.h"
#include "service/support/archive.h"

namespace burnish::cli {
namespace {

service::Contents files_to_upload(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  service::Contents files;
  for (const std::string& path : paths) {
    if (std::error_code ignored; !fs::exists(path, ignored)) {
      fail("{}: does not exist; for a path on the server, use --path", path);
    }
    if (fs::is_directory(path)) {
      service::add_folder(files, fs::canonical(path).filename(), path);
    } else if (!files.emplace(fs::path(path).filename(), path).second) {
      fail("{}: another of the files has this name; give their folders", path);
    }
  }
  return files;
}

// Users have a task's id at hand more often than that of what it saved.
Json find_saved(const ServiceArguments& arguments) {
  const Json answer = api_of(arguments).call("GET", "/optimized-models");
  for (const Json& saved : answer.at("optimized_models")) {
    if (saved["id"] == arguments.subject || saved["task"] == arguments.subject) return saved;
  }
  fail("'{}' is neither an optimized model nor a task that was saved; see `burnish task save`",
       arguments.subject);
}

std::string saved_path(const Json& saved) {
  return "/optimized-models/" + service::http::escape(shown(saved, "/id"));
}

}  // namespace

void catalog_add(const ServiceArguments& arguments) {
  Json fields = given_fields(arguments);
  fields["name"] = arguments.subject;
  if (fields.contains("path") == !arguments.words.empty()) {
    throw UsageError("give either files to upload, or --path for those on the server");
  }
  const service::http::Client api = api_of(arguments);
  const std::string path = "/" + arguments.catalog;
  const Json entry =
      arguments.words.empty()
          ? api.call("POST", path, fields)
          : api.send("POST", path,
                     service::http::Body::form(fields, files_to_upload(arguments.words)));
  print_line(arguments, entry,
             cat("Added {} {} ({}, {})", shown(entry, "/name"), shown(entry, "/version"),
                 shown(entry, "/format"), shown(entry, "/bytes")));
}

void catalog_list(const ServiceArguments& arguments) {
  const service::http::Client api = api_of(arguments);
  if (arguments.has("optimized")) {
    return print_rows(arguments, api.call("GET", "/optimized-models"), "optimized_models",
                      {{"Id", "/id"},
                       {"Name", "/name"},
                       {"Task", "/task"},
                       {"Level", "/level"},
                       {"Speed-up", "/speedup"},
                       {"Instance type", "/instance_type"},
                       {"Path", "/path"}});
  }
  print_rows(arguments, api.call("GET", "/" + arguments.catalog + given_query(arguments)),
             arguments.catalog.c_str(),
             {{"Id", "/id"},
              {"Name", "/name"},
              {"Version", "/version"},
              {"Source", "/source"},
              {"Format", "/format"},
              {"Size", "/bytes"},
              {"Files", "/files"}});
}

void catalog_delete(const ServiceArguments& arguments) {
  const std::string path = arguments.has("optimized")
                               ? saved_path(find_saved(arguments))
                               : cat("/{}{}&name={}", arguments.catalog, given_query(arguments),
                                     service::http::escape(arguments.subject));
  print_line(arguments, api_of(arguments).call("DELETE", path), "Deleted " + arguments.subject);
}

void model_deploy(const ServiceArguments& arguments) {
  Json request = given_fields(arguments);
  if (request.contains("threads")) request["threads"] = number_in(request["threads"], "threads");
  request["optimized_model"] = find_saved(arguments)["id"];
  try {
    const Json service = api_of(arguments).call("POST", "/services", request);
    print_line(arguments, service,
               cat("Version {} answers at {}{}", shown(service, "/version"),
                   service::http::Url::parse(arguments.server), shown(service, "/url")));
  } catch (const service::Refusal& refusal) {
    if (!refusal.details || !refusal.details->contains("reoptimize")) throw;
    const Json& settings = refusal.details->at("reoptimize");
    fail("{}: create a task of '{}' {} at the level {}, with no --resource-group", refusal.what(),
         shown(settings, "/models/0/name"), shown(settings, "/models/0/version"),
         shown(settings, "/level"));
  }
}

void model_download(const ServiceArguments& arguments) {
  const Json saved = find_saved(arguments);
  const std::string path = cat("{}/download?all={}", saved_path(saved), arguments.has("all"));
  api_of(arguments).fetch(
      path, [&](const service::http::Head& head, const service::Pieces& pieces) {
        const bool is_archive = head.header("content-type") == "application/zip";
        const std::string name = std::filesystem::path(shown(saved, "/file")).filename();
        const std::string output = arguments.output.value_or(is_archive ? name + ".zip" : name);
        AtomicFile file(output);
        for (std::string_view piece = pieces(); !piece.empty(); piece = pieces()) file.write(piece);
        file.commit();
        print_line(arguments, saved, "Wrote " + output);
      });
}

void service_list(const ServiceArguments& arguments) {
  print_rows(arguments, api_of(arguments).call("GET", "/services"), "services",
             {{"Name", "/name"},
              {"Version", "/version"},
              {"Status", "/status"},
              {"Model", "/model_name"},
              {"Requests", "/requests"},
              {"Errors", "/errors"},
              {"Mean", "/mean_ms"},
              {"", "/error"}});
}

void service_delete(const ServiceArguments& arguments) {
  const std::string path = "/services/" + service::http::escape(arguments.subject);
  print_line(arguments, api_of(arguments).call("DELETE", path), "Deleted " + arguments.subject);
}

}  // namespace burnish::cli
