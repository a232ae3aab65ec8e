// From a request for tasks to their rows, with all that can be checked before they run checked.
#pragma once

#include <string>

#include "service/state.h"

namespace burnish::service {

constexpr size_t kMaxModelsInRequest = 100;

// One file of one version of a model.
struct ChosenModel {
  std::string id;
  std::string name;
  std::string version;
  std::string format;
  Listing listing;
  // Only what says where the model is.
  Job job;
};

// The file may be left out if the entry has one model.
ChosenModel choose_file(State& state, const Json& entry, const std::optional<std::string>& file);
// `choice` is {name, version, file}.
ChosenModel choose_model(State& state, const Json& choice);

// A plan for each of the request's models. See Tasks::create.
Json plan_tasks(State& state, const Json& given);
// One plan, from a task's settings with the given ones over them.
Json plan_again(State& state, const Json& task, const Json& given);

}  // namespace burnish::service
