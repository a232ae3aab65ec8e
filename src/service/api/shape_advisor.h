// Tensor Information for the task form: a first text from a model's inputs, and a verdict on what
// is typed.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "service/api/planner.h"

namespace burnish::service {

class ShapeAdvisor {
 public:
  explicit ShapeAdvisor(State& state) : state_(state) {}

  Json suggest(const ChosenModel& model);
  // Throws if `text` is bad, or does not suit one of `models`.
  void check(const std::string& text, const std::vector<ChosenModel>& models);

 private:
  Json inspect(const ChosenModel& model);

  State& state_;
  // Also keeps the inspections to one at a time, as each holds a whole model.
  std::mutex mutex_;
  // What each file was last seen to hold, as JSON, since a check comes with every key that is
  // typed.
  std::map<std::string, std::string> seen_;
};

}  // namespace burnish::service
