#include "service/work/engines.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/cpu.h"
#include "base/timer.h"
#include "burnish/version.h"
#include "service/store/formats.h"
#include "service/support/json.h"
#include "service/support/process.h"
#include "service/support/text.h"

namespace burnish::service {

Engine Engine::own() {
  static const fs::path path = fs::read_symlink("/proc/self/exe");
  return {BURNISH_VERSION, BURNISH_VERSION, path, model_formats()};
}

Engine Engine::at(const fs::path& path) {
  constexpr double kPatience = 20;
  std::string text;
  const Timer timer;
  run_process({{path, "worker", "--describe"}},
              {.output = [&](std::string_view line) { text += line; },
               .errors = [](std::string_view) {},
               .is_wanted = [&] { return timer.seconds() < kPatience; }});
  try {
    const Json said = Json::parse(text);
    return {said.at("version"), said.at("version"), fs::absolute(path), said.at("formats")};
  } catch (const Json::exception&) {
    fail("{}: is not a Burnish that can run tasks", path.string());
  }
}

Json describe_own_engine() {
  const Engine engine = Engine::own();
  return {
      {"version", engine.version}, {"formats", engine.formats}, {"instance_type", machine_key()}};
}

Engines::Engines(const std::vector<std::string>& others) : engines_{Engine::own()} {
  for (const std::string& other : others) {
    const auto [name, path] = split_once(other, '=');
    Engine engine = Engine::at(path.empty() ? other : path);
    if (!path.empty()) engine.name = blaming("--engine", [name = name] { return as_name(name); });
    if (std::ranges::count(engines_, engine.name, &Engine::name) > 0) {
      fail("two engines are named {}; tell them apart with --engine NAME=PATH", engine.name);
    }
    engines_.push_back(std::move(engine));
  }
  std::stable_sort(engines_.begin(), engines_.end(), [](const Engine& a, const Engine& b) {
    return strverscmp(a.version.c_str(), b.version.c_str()) > 0;
  });
}

const Engine& Engines::named(std::string_view name) const {
  const auto found = std::ranges::find(engines_, name, &Engine::name);
  if (found == engines_.end()) fail("the server no longer has the engine version {}", name);
  return *found;
}

std::vector<std::string> Engines::reading(std::string_view format) const {
  std::vector<std::string> names;
  for (const Engine& engine : engines_) {
    if (std::ranges::count(engine.formats, format) > 0) names.push_back(engine.name);
  }
  return names;
}

}  // namespace burnish::service
