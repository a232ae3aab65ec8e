// The inference services: saved models that stay deployed from one start to the next.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "service/inference/endpoint.h"
#include "service/store/saved_models.h"

namespace burnish::service {

class Deployments {
 public:
  // Loads them all. One that cannot be loaded is listed as failed, with the reason.
  Deployments(Home& home, SavedModels& saved, Endpoints& endpoints);

  // What ran under the name before goes on answering until the new model is ready.
  Json deploy(const Json& request);
  Json list();
  void remove(const std::string& name);

 private:
  void check_instance_type(const Json& saved, const std::string& wanted);
  Model load(const Json& saved, int threads) const;
  Json describe(Json service);

  Database& database_;
  fs::path temporary_;
  SavedModels& saved_;
  Endpoints& endpoints_;
  // Keeps the rows and the endpoints in step.
  std::mutex mutex_;
  std::map<std::string, std::string> errors_;
};

}  // namespace burnish::service
