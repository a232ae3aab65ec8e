// A task on a node of a cluster. All that it needs comes from the server over HTTP, and all that it
// makes goes back that way. api/worker_routes.cpp is the other end.
#pragma once

#include <string>

#include "service/http/url.h"

namespace burnish::service {

// `token` is the attempt's own. Throws if the task fails, after telling the server why.
void work_on(const std::string& task, const http::Url& server, const std::string& token);

}  // namespace burnish::service
