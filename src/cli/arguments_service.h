// The command line of the service and of its client, as plain data.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "service/serve.h"

namespace CLI {
class App;
}

namespace burnish::cli {

struct ServiceArguments {
  // Null unless the command is one of these.
  void (*command)(const ServiceArguments&) = nullptr;

  // For serve. The three lists are still as they were typed.
  service::ServeOptions serve;
  std::vector<std::string> served_models;
  std::vector<std::string> clusters;
  std::string tune_cpus;

  // For the others.
  std::string server = "http://127.0.0.1:8000";
  bool json = false;
  // "models" or "datasets".
  std::string catalog;
  // The id or name that the command is about, and the words after it.
  std::string subject;
  std::vector<std::string> words;
  // What goes into the request as it is, by its key there.
  std::map<std::string, std::optional<std::string>> texts;
  std::map<std::string, std::vector<std::string>> lists;
  // What changes the command's course, by its flag.
  std::map<std::string, bool> switches;
  std::optional<std::string> output;

  bool has(const std::string& flag) const { return switches.contains(flag) && switches.at(flag); }
};

void add_service_commands(CLI::App& app, ServiceArguments& arguments);

}  // namespace burnish::cli
