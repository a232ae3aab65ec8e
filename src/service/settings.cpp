#include "service/settings.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/thread_pool.h"
#include "optimize/options.h"
#include "optimize/words.h"
#include "service/support/json.h"
#include "service/support/text.h"

namespace burnish::service {
namespace {

constexpr size_t kMaxTags = 32;
constexpr size_t kMaxNames = 256;
// The system limits the length of an argument.
constexpr size_t kMaxArgumentBytes = 4096;

std::string spell_level(const std::string& text) { return cat("{}", parse_level(text)); }

std::string spell_calibration(const std::string& text) {
  return cat("{}", parse_calibration(text));
}

std::string spell_device(const std::string& text) {
  check_options({.device = parse_device(text)});
  return lowercase(text);
}

std::string spell_layout(const std::string& text) {
  return is_plain_layout(text) ? "plain" : "auto";
}

std::string spell_step(const std::string& text) {
  check_options({.disabled_passes = {text}});
  return text;
}

std::string spell_tensor_info(const std::string& text) {
  parse_tensor_info(text);
  return text;
}

using enum Setting::Kind;

constexpr Setting kSettings[] = {
    {"level", kText, "lossless (default), fp16 or int8", "level", false, spell_level},
    {"qat", kSwitch, "Fail unless the model carries quantization scales"},
    {"resource_group", kText, "Where to run; the server's own machine if absent"},
    {"instance_type", kText, "The kind of machine, if the group has several"},
    {"engine_version", kText, "The latest for the model's format if absent"},
    {"tensor_info", kText, "Input shapes, as 'ids:int64(1*4,1*384)' or a file of such lines",
     nullptr, false, spell_tensor_info},
    {"test_data", kText, "A data set's name or id"},
    {"calib_data", kText, "The same, with typical inputs for int8"},
    {"calibration", kText, "mse (default), min-max or percentile", "calibration", false,
     spell_calibration},
    {"budget", kNumber, "Seconds for timing and tuning (default 30)", "budget"},
    {"threads", kInteger, "The most threads to use", "threads"},
    {"max_error", kNumber, "The relative L2 error allowed in each output", "max-error"},
    {"inputs", kNames, "Cut the graph to start at these tensors or nodes", "inputs"},
    {"outputs", kNames, "Cut the graph to end at these tensors or nodes", "outputs"},
    {"disabled_passes", kNames, "Leave out these passes or lowering steps", "disable-pass", false,
     spell_step},
    {"layout", kText, "auto (default), or plain to keep the source's", "layout", false,
     spell_layout},
    {"device_type", kText, "cpu or gpu; that of the instance type if absent", "device", false,
     spell_device},
    {"weights", kText, "The file of weights in the model's folder, if it has several"},
    {"signature", kText, "The signature to take from a SavedModel", "signature", true},
    {"saved_model_tags", kNames, "The tags of the graph to take from a SavedModel", "tags", true},
};

// Null for one that is blank.
Json read_word(const Setting& setting, const Json& value) {
  const std::string text = as_text(value);
  if (trimmed(text).empty()) return nullptr;
  if (setting.flag && text.size() > kMaxArgumentBytes) fail("is over {} bytes", kMaxArgumentBytes);
  return setting.spell ? setting.spell(text) : text;
}

Json read_setting(const Setting& setting, const Json& value) {
  if (setting.kind == kText) return read_word(setting, value);
  if (setting.kind == kNumber) return as_amount(value);
  if (setting.kind == kInteger) return as_integer(value, 0, kMaxThreads);
  if (setting.kind == kSwitch) return as_switch(value);
  Json names;
  for (const Json& item : as_list(value, kMaxNames)) {
    if (Json name = read_word(setting, item); !name.is_null()) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace

std::span<const Setting> all_settings() { return kSettings; }

Json read_settings(const Json& request) {
  Json settings = Json::object();
  for (const Setting& setting : kSettings) {
    const auto read = [&](const Json& value) { return read_setting(setting, value); };
    Json value = member(request, setting.key) ? field(request, setting.key, read) : Json();
    if (!value.is_null()) settings[setting.key] = std::move(value);
  }
  return settings;
}

std::vector<std::string> flags_of(const Json& settings, bool picks_graph) {
  std::vector<std::string> flags;
  for (const Setting& setting : kSettings) {
    const Json* values = member(settings, setting.key);
    if (!values || !setting.flag || setting.picks_graph != picks_graph) continue;
    // A lone value reads as a list of one.
    for (const Json& value : *values) {
      flags.push_back(
          cat("--{}={}", setting.flag, value.is_string() ? as_text(value) : dump(value)));
    }
  }
  return flags;
}

Json as_tags(const Json& value) {
  Json tags = Json::array();
  for (const Json& item : as_list(value, kMaxTags)) {
    const Json tag = trimmed(as_name(item));
    if (std::find(tags.begin(), tags.end(), tag) == tags.end()) tags.push_back(tag);
  }
  return tags;
}

}  // namespace burnish::service
