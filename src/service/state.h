// The parts of a service that has a home, in the order in which they start.
#pragma once

#include "service/http/url.h"
#include "service/serve.h"
#include "service/store/catalog.h"
#include "service/store/deployments.h"
#include "service/work/engines.h"
#include "service/work/group.h"
#include "service/work/run.h"

namespace burnish::service {

struct State {
  // `url` is the server's own.
  State(const ServeOptions& options, const http::Url& url, Endpoints& endpoints);

  // Null if there is none.
  Group* group(std::string_view name) const;

  uint64_t max_upload_bytes;
  Engines engines;
  Home home;
  // This machine, with this program as the engine.
  Site site;
  Catalog models;
  Catalog datasets;
  Tasks tasks;
  SavedModels saved;
  Deployments deployments;
  Groups groups;
};

}  // namespace burnish::service
