#include "service/api/shape_advisor.h"

#include <nlohmann/json.hpp>

#include "base/timer.h"
#include "formats/shapes/stated.h"
#include "optimize/generate.h"
#include "service/support/json.h"
#include "service/support/text.h"

namespace burnish::service {
namespace {

constexpr double kInspectSeconds = 120;
constexpr size_t kMaxRemembered = 256;

// Reads a type such as "int64[batch,128]" back.
Type type_in(std::string_view text) {
  const auto [name, rest] = split_once(text, '[');
  Type type = {dtype_from_name(name).value_or(DType::kFloat32)};
  const std::string_view sizes = rest.substr(0, rest.rfind(']'));
  if (sizes == "...") return type;
  type.shape.emplace();
  if (sizes.empty()) return type;
  for (const std::string_view size : split(sizes, ',')) {
    const std::optional<int64_t> fixed = whole_number(size);
    type.shape->push_back(fixed ? Dim(*fixed) : size == "?" ? Dim::unknown() : Dim::symbol(size));
  }
  return type;
}

// One with the model's inputs, and nothing else.
Graph outline_of(const Json& model_info) {
  Graph graph;
  for (const Json& input : model_info.at("inputs")) {
    graph.add_input(input.at("name"), type_in(as_text(input.at("type"))));
  }
  return graph;
}

}  // namespace

Json ShapeAdvisor::suggest(const ChosenModel& model) {
  const Json info = inspect(model);
  std::vector<std::string> lines;
  std::map<std::string, int64_t> assumed;
  for (const Value& input : outline_of(info).values) {
    if (!input.type.shape) continue;
    Shape shape = usual_shape(*input.type.shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Dim& dim = (*input.type.shape)[axis];
      if (dim.is_constant()) continue;
      const std::string name = dim.name().value_or(cat("{} {}", input.name, axis));
      shape[axis] = assumed.try_emplace(name, shape[axis]).first->second;
    }
    const DType dtype = input.type.dtype;
    lines.push_back(cat("{}:{}({})", input.name,
                        dtype == DType::kFloat32 ? "float" : to_string(dtype), join(shape, "*")));
  }
  return {{"tensor_info", join(lines, "\n")},
          {"assumed", !assumed.empty()},
          {"inputs", info.at("inputs")},
          {"unsupported", info.at("unsupported")}};
}

void ShapeAdvisor::check(const std::string& text, const std::vector<ChosenModel>& models) {
  if (trimmed(text).empty()) return;
  const std::vector<InputShapes> shapes = parse_tensor_info(text);
  for (const ChosenModel& model : models) {
    // In the other formats, stated shapes can replace the model's own.
    if (model.format != "onnx" && model.format != "burnish") continue;
    try {
      tuning_points(outline_of(inspect(model)), shapes);
    } catch (const Error&) {
      if (models.size() == 1) throw;
      rethrow_with_context(cat("{} {}", model.name, model.version));
    }
  }
}

Json ShapeAdvisor::inspect(const ChosenModel& model) try {
  const fs::path path = model.job.model();
  const std::string key = cat("{} {} {}", path.string(), model.listing.bytes(),
                              fs::last_write_time(path).time_since_epoch().count());
  const std::scoped_lock lock(mutex_);
  if (!seen_.contains(key)) {
    const Scratch scratch(state_.home.temporary());
    const Timer timer;
    const Watcher watcher = {.is_wanted = [&] { return timer.seconds() < kInspectSeconds; }};
    const Json info = inspect_job(model.job, state_.site, scratch.path(), watcher);
    if (seen_.size() == kMaxRemembered) seen_.clear();
    seen_[key] = dump(info);
  }
  return Json::parse(seen_[key]);
} catch (const Abandoned&) {
  fail("the model takes more than {} s to open", kInspectSeconds);
}

}  // namespace burnish::service
