#include "service/api/shape_advisor.h"

#include <nlohmann/json.hpp>

#include "base/timer.h"
#include "formats/shapes/names.h"
#include "formats/shapes/stated.h"
#include "service/support/json.h"
#include "service/support/text.h"

namespace burnish::service {
namespace {

constexpr double kInspectSeconds = 120;
constexpr size_t kMaxRemembered = 256;

// Reads a type such as "int64[batch,128]" back.
Type type_in(std::string_view text) {
  auto [name, rest] = split_once(text, '[');
  Type type = {dtype_from_name(name).value_or(DType::kFloat32)};
  if (rest == "...]") return type;
  type.shape.emplace();
  std::string size;
  int depth = 0;
  for (const char c : rest) {
    // A size's name may hold commas of its own, as "max(1,n)" does.
    depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    if (depth > 0 || (depth == 0 && c != ',')) {
      size += c;
    } else if (!size.empty()) {
      const std::optional<int64_t> fixed = whole_number(size);
      type.shape->push_back(fixed ? Dim(*fixed) : size == "?" ? Dim::unknown() : Dim::symbol(size));
      size.clear();
    }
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
  const Json info = Json::parse(ask(model, kInputs));
  std::string text;
  bool is_open = false;
  for (const Value& input : outline_of(info).values) {
    const std::optional<Shape> shape = input.type.static_shape();
    is_open |= !shape;
    if (shape) text += tensor_info_line(input.name, input.type.dtype, *shape);
  }
  Json note;
  try {
    // Usual sizes do not suit every model, so only those that it has run with are offered.
    if (is_open) text = ask(model, kShapes);
  } catch (const Error& error) {
    text.clear();
    note = error.what();
  }
  return {{"tensor_info", trimmed(text)},
          {"assumed", is_open},
          {"note", note},
          {"inputs", info.at("inputs")},
          {"unsupported", info.at("unsupported")}};
}

void ShapeAdvisor::check(const std::string& text, const std::vector<ChosenModel>& models) {
  if (trimmed(text).empty()) return;
  const std::vector<InputShapes> shapes = parse_tensor_info(text);
  for (const ChosenModel& model : models) {
    // The inputs of these are whatever the text says.
    if (model.job.runs_code) continue;
    try {
      const Graph outline = outline_of(Json::parse(ask(model, kInputs)));
      find_inputs(outline, shapes);
      // In the other formats, stated shapes can replace the model's own.
      if (model.format == "onnx" || model.format == "burnish") tuning_points(outline, shapes);
    } catch (const Error&) {
      if (models.size() == 1) throw;
      rethrow_with_context(cat("{} {}", model.name, model.version));
    }
  }
}

std::string ShapeAdvisor::ask(const ChosenModel& model, Topic topic) try {
  const fs::path path = model.job.model();
  const std::string key = cat("{} {} {} {}", int{topic}, path.string(), model.listing.bytes(),
                              fs::last_write_time(path).time_since_epoch().count());
  const std::scoped_lock lock(mutex_);
  if (const auto known = answers_.find(key); known != answers_.end()) return known->second;

  const Scratch scratch(state_.home.temporary());
  const Timer timer;
  const Watcher watcher = {.is_wanted = [&] { return timer.seconds() < kInspectSeconds; }};
  const std::string answer =
      topic == kShapes ? find_shapes(model.job, state_.site, scratch.path(), watcher)
                       : dump(inspect_job(model.job, state_.site, scratch.path(), watcher));
  if (answers_.size() == kMaxRemembered) answers_.clear();
  return answers_[key] = answer;
} catch (const Abandoned&) {
  fail("the model takes more than {} s to open", kInspectSeconds);
}

}  // namespace burnish::service
