#include "formats/shapes/names.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>
#include <optional>
#include <string>

#include "base/error.h"
#include "formats/shapes/scanner.h"

namespace burnish {
namespace {

// The first level of an element, and then what each pair of brackets holds.
using Path = std::vector<std::string>;

Path split_element(std::string_view spelling) {
  const std::string name = plain_spelling(spelling);
  size_t open = name.find_first_of("[(");
  Path path = {name.substr(0, open)};
  while (open < name.size()) {
    const size_t close = name.find(name[open] == '[' ? ']' : ')', open);
    if (close == std::string::npos || (name[open] != '[' && name[open] != '(')) return {name};
    path.push_back(name.substr(open + 1, close - open - 1));
    open = close + 1;
  }
  return path;
}

std::optional<size_t> number_in(std::string_view text, std::string_view prefix = "") {
  if (!text.starts_with(prefix)) return std::nullopt;
  size_t number = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data() + prefix.size(), last, number);
  return error == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

std::optional<size_t> find_by_name(const std::vector<std::string>& inputs,
                                   const std::string& name) {
  const auto exact = std::ranges::find(inputs, name);
  if (exact != inputs.end()) return exact - inputs.begin();
  const std::string plain = plain_spelling(name);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string own = plain_spelling(inputs[i]);
    if (own == plain || own == plain + ":0" || own + ":0" == plain) return i;
  }
  return std::nullopt;
}

// For each path, its place once all are flattened: indices in order, and keys as they first appear.
std::vector<size_t> flatten(const std::vector<Path>& paths) {
  std::map<Path, size_t> first_seen;
  std::vector<std::vector<size_t>> ranks;
  for (const Path& path : paths) {
    std::vector<size_t>& rank = ranks.emplace_back();
    Path prefix;
    for (const std::string& part : path) {
      const std::optional<size_t> index = number_in(part, prefix.empty() ? "input_" : "");
      prefix.push_back(part);
      const size_t seen = first_seen.try_emplace(prefix, ranks.size() - 1).first->second;
      rank.push_back(index.value_or(seen));
    }
  }
  std::vector<size_t> order(paths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return ranks[a] < ranks[b]; });
  std::vector<size_t> places(paths.size());
  for (size_t place = 0; place < order.size(); ++place) places[order[place]] = place;
  return places;
}

}  // namespace

std::vector<size_t> find_inputs(const Graph& graph, std::span<const InputShapes> stated) {
  std::vector<std::string> inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(graph[id].name);
  std::vector<Path> paths;
  for (const InputShapes& input : stated) paths.push_back(split_element(input.name));
  const bool nested = std::ranges::any_of(paths, [](const Path& path) { return path.size() > 1; });
  const std::vector<size_t> places = flatten(paths);

  std::vector<size_t> owners;
  for (size_t i = 0; i < stated.size(); ++i) {
    const Path& path = paths[i];
    const std::optional<size_t> position = number_in(path[0], "input_");
    std::optional<size_t> owner = find_by_name(inputs, stated[i].name);
    if (!owner && !number_in(path.back())) owner = find_by_name(inputs, path.back());
    if (!owner && !nested) owner = position;
    if (!owner && nested && (position || path.size() > 1) && stated.size() == inputs.size()) {
      owner = places[i];
    }
    if (!owner || *owner >= inputs.size()) {
      fail("shapes are stated for '{}', which is not an input; the model's inputs are: {}",
           stated[i].name, join(inputs, ", "));
    }
    if (const auto twin = std::ranges::find(owners, *owner); twin != owners.end()) {
      fail("'{}' and '{}' both state the shapes of input '{}'; keep one",
           stated[twin - owners.begin()].name, stated[i].name, inputs[*owner]);
    }
    owners.push_back(*owner);
  }
  return owners;
}

}  // namespace burnish
