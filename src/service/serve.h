// `burnish serve`. docs/service.md is its manual.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "service/http/url.h"

namespace burnish::service {

struct ServeOptions {
  std::string host = "127.0.0.1";
  int port = 8000;
  // Empty means the home's, or else a new one.
  std::string token;
  // How many requests may wait for each deployed model.
  int queue = 128;

  // For inference alone: offline models, by name.
  std::map<std::string, std::string> models;

  // For the whole service.
  std::optional<std::string> home;
  std::vector<std::string> roots;
  bool trust_code = false;
  std::string python;
  std::vector<int> tune_cpus;
  std::vector<std::string> engines;
  // The address of each Ray cluster's dashboard, by the name of its resource group.
  std::map<std::string, http::Url> clusters;
  std::string public_url;
  uint64_t max_upload_mb = 10'000;
};

struct Voice {
  std::function<void(std::string_view line)> say;
  std::function<void(std::string_view message)> warn;
};

// Serves until SIGTERM or SIGINT, and then answers the requests that have come. It must be called
// before the process has any other thread.
void serve(const ServeOptions& options, const Voice& voice);

}  // namespace burnish::service
