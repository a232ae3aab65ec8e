// Counters, in Prometheus's text format.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "service/inference/endpoint.h"

namespace burnish::service {

// `tasks` counts them by status, and is empty where there is only inference.
std::string write_metrics(const Endpoints& endpoints, const std::map<std::string, int64_t>& tasks);

}  // namespace burnish::service
