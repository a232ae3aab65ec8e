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
  enum Topic : uint8_t { kInputs, kShapes };

  // What the engine prints.
  std::string ask(const ChosenModel& model, Topic topic);

  State& state_;
  // Also keeps the inspections to one at a time, as each holds a whole model.
  std::mutex mutex_;
  // A check comes with every key that is typed.
  std::map<std::string, std::string> answers_;
};

}  // namespace burnish::service
