// The service's routes. openapi.json describes those under /api/v1.
#pragma once

#include "service/http/router.h"
#include "service/state.h"

namespace burnish::service {

// /v2, health and metrics, which need no home. `tasks` may be null.
void add_inference_routes(http::Router& router, const Endpoints& endpoints, Tasks* tasks);
// The console's files, and openapi.json.
void add_console_routes(http::Router& router);
// Models and data sets.
void add_catalog_routes(http::Router& router, State& state);
void add_task_routes(http::Router& router, State& state);
// Saved models and inference services.
void add_deployment_routes(http::Router& router, State& state);
// For `burnish worker` alone.
void add_worker_routes(http::Router& router, State& state);

}  // namespace burnish::service
