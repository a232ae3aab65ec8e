// The optimized models that have been saved. Each is a folder, <output path>/m-<id>/mv-<id>, with a
// copy of the original model's folder, and the result in model/.
//
// A row that is not marked whole stands for a folder that is being made or removed. After a crash,
// both go.
#pragma once

#include <mutex>
#include <string>

#include "service/store/tasks.h"

namespace burnish::service {

// Refuses an output path that lies in the model's folder, or holds it, even by way of a link.
void check_apart(const fs::path& output, const Listing& model);

class SavedModels {
 public:
  SavedModels(Home& home, Tasks& tasks);

  Json save(const std::string& task);
  Json list();
  // These refuse with 404.
  Json get(const std::string& id);
  Json of_task(const std::string& task);
  // Those of the task that made it.
  Json settings(const std::string& id);
  // Refuses one that is deployed.
  void remove(const std::string& id);

  // Throws if the file has gone, or has been moved out of bounds.
  fs::path offline_model(const Json& saved) const;

 private:
  void erase(const Json& saved);

  Home& home_;
  Tasks& tasks_;
  // So that a second request to save a task finds the first one's copy.
  std::mutex mutex_;
};

}  // namespace burnish::service
