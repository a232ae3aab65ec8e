#include "profile/profile_view.h"

#include <algorithm>
#include <span>

#include "base/format.h"
#include "optimize/report_view.h"
#include "optimize/words.h"
#include "profile/source_code.h"

namespace burnish {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t kMostNames = 3;

std::string first_few(std::span<const std::string> names, size_t most = kMostNames) {
  const size_t shown = std::min(names.size(), most);
  return join(names.first(shown), ", ") +
         (shown < names.size() ? cat(" and {} more", names.size() - shown) : "");
}

// Keeps whole characters.
std::string shortened(const std::string& text, size_t most) {
  if (text.size() <= most) return text;
  size_t end = most - 3;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return text.substr(0, end) + "...";
}

// Each row starts with its time and its share. `items` have the dearest first.
template <class Item, class Describe>
Table time_table(const Profile& profile, Cells header, std::string_view alignment,
                 const std::vector<Item>& items, size_t most, const Describe& describe) {
  const double total = profile.kernel_ms();
  header.insert(header.begin(), {"Time", "Share"});
  Table table = {std::move(header), cat("rr{}", alignment)};
  const auto add = [&](double ms, Cells cells, Tone tone) {
    cells.insert(cells.begin(), {milliseconds(ms), percent(total > 0 ? ms / total : 0)});
    cells.resize(table.alignment.size());
    table.rows.push_back({std::move(cells), tone});
  };
  double rest = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i < most) add(items[i].ms, describe(items[i]), Tone::kPlain);
    if (i >= most) rest += items[i].ms;
  }
  if (items.size() > most) add(rest, {cat("{} more", items.size() - most)}, Tone::kQuiet);
  return table;
}

struct Ranked {
  const KernelProfile* kernel;
  double ms;
};

std::vector<Ranked> dearest_kernels(const Profile& profile) {
  std::vector<Ranked> ranked;
  ranked.reserve(profile.kernels.size());
  for (const KernelProfile& kernel : profile.kernels) ranked.push_back({&kernel, kernel.ms});
  std::ranges::stable_sort(ranked, std::greater(), &Ranked::ms);
  return ranked;
}

// Empty if no kernel passes the test.
template <class Test>
std::string kernels_line(const Profile& profile, const Test& test) {
  Cells names;
  double ms = 0;
  for (const Ranked& each : dearest_kernels(profile)) {
    if (!test(*each.kernel)) continue;
    names.push_back(each.kernel->name());
    ms += each.ms;
  }
  if (names.empty()) return "";
  return cat("{}, {} of the time: {}", count_of(std::ssize(names), "kernel"),
             percent(ms / profile.kernel_ms()), first_few(names));
}

std::string rate(double value) { return value < 0.05 ? "-" : cat("{:.1f}", value); }

// The first `depth` parts of a dotted path. Empty if it has fewer.
std::string_view ancestor(std::string_view path, int depth) {
  size_t end = 0;
  for (int part = 0; part < depth; ++part) {
    if (end >= path.size()) return "";
    end = std::min(path.find('.', end + 1), path.size());
  }
  return path.substr(0, end);
}

}  // namespace

std::string headline(const Profile& profile) {
  return cat("{} takes {} in {}", title_of(profile.source), milliseconds(profile.run_ms),
             count_of(std::ssize(profile.kernels), "kernel"));
}

std::string byline(const Profile& profile) {
  return cat("{}, {}", where_run(profile.hardware), count_of(profile.runs, "run"));
}

std::string title_of(const Advice& advice) {
  return cat("{}, {}{}", advice.rule, milliseconds(advice.cost_ms),
             advice.is_fixed ? " (fixed by Burnish)" : "");
}

std::string place_of(const Advice& advice) {
  const SourceLine& where = advice.where;
  return where.file.empty() ? first_few(advice.nodes) : cat("{}:{}", where.file, where.line);
}

Table kernel_table(const Profile& profile, size_t most, bool with_origins) {
  constexpr size_t kMostOrigins = 12;
  if (!profile.hardware.gpu.empty()) {
    return time_table(profile, {"Kernel", "Provider", "Node"}, "lll", dearest_kernels(profile),
                      most, [](const Ranked& each) {
                        return Cells{each.kernel->op, each.kernel->tactic, each.kernel->name()};
                      });
  }
  Cells header = {"Kernel",   "GFLOP/s", "GB/s",
                  "Of limit", "Threads", with_origins ? "Nodes" : "Node"};
  if (with_origins) header.emplace_back("Shapes");
  const auto describe = [&](const Ranked& each) {
    const KernelProfile& kernel = *each.kernel;
    Cells names;
    for (const NodeOrigin& origin : kernel.origins) names.push_back(origin.name);
    const std::string place = short_place(kernel.origins[0].line());
    return Cells{kernel.op + (kernel.is_reference() ? " (reference)" : "") +
                     (kernel.calls > 1 ? cat(" x{}", kernel.calls) : ""),
                 rate(kernel.gflops()),
                 rate(kernel.gbps()),
                 cat("{:.0f}%", 100 * profile.limits.share_of(kernel)),
                 cat("{}", kernel.threads),
                 with_origins
                     ? first_few(names, kMostOrigins) + (place.empty() ? "" : " at " + place)
                     : kernel.name(),
                 kernel.shapes};
  };
  return time_table(profile, header, with_origins ? "lrrrrll" : "lrrrrl", dearest_kernels(profile),
                    most, describe);
}

Table type_table(const Profile& profile, size_t most) {
  return time_table(profile, {"Operator type", "Kernels"}, "lr", profile.operator_types, most,
                    [](const TimeTotal& type) {
                      return Cells{type.name, cat("{}", type.kernels)};
                    });
}

Table module_table(const Profile& profile, size_t most) {
  return time_table(profile, {"Module"}, "l", profile.modules, most, [](const TimeTotal& module) {
    return Cells{module.name.empty() ? "(top level)" : module.name};
  });
}

Table line_table(const Profile& profile, size_t most) {
  constexpr size_t kLongestText = 72;
  std::vector<LineTotal> lines = profile.lines;
  std::erase_if(lines, [](const LineTotal& line) { return line.ms == 0; });
  return time_table(profile, {"Line", ""}, "ll", lines, most, [](const LineTotal& line) {
    return Cells{short_place(line.where), shortened(line.where.text, kLongestText)};
  });
}

Table fact_table(const Profile& profile) {
  constexpr size_t kLongestInputs = 160;
  Table table = {.alignment = "ll"};
  const auto add = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) table.rows.push_back({{label, text}});
  };
  const MemoryUse& memory = profile.memory;
  add("Inputs", shortened(profile.inputs, kLongestInputs));
  add("Kernels", cat("add up to {}; a run that times them takes {}",
                     milliseconds(profile.kernel_ms()), milliseconds(profile.profiled_ms)));
  if (!profile.framework.empty()) {
    add("Eager run", cat("{} in {}", milliseconds(profile.framework_ms), profile.framework));
  }
  const bool is_cpu = profile.hardware.gpu.empty();
  if (is_cpu) {
    add("Memory",
        cat("{} at most: {} of weights, and {} to work in{}", byte_count(memory.high_water_bytes()),
            byte_count(memory.weight_bytes), byte_count(memory.working_bytes),
            memory.peak_kernel.empty() ? "" : ", fullest at " + memory.peak_kernel));
    add("Limits", cat("{:.0f} GFLOP/s in float32, {:.1f} GB/s within this much memory",
                      profile.limits.gflops, profile.limits.gbps));
  }
  if (is_cpu && profile.hardware.threads > 1) {
    add("One thread",
        kernels_line(profile, [](const auto& kernel) { return kernel.threads == 1; }));
  }
  add("Reference", kernels_line(profile, [](const auto& kernel) { return kernel.is_reference(); }));
  for (const std::string& warning : profile.warnings) {
    table.rows.push_back({{"Warning", warning}, Tone::kBad});
  }
  return table;
}

std::vector<ModuleSpan> module_spans(const Profile& profile, int depth) {
  std::vector<ModuleSpan> spans;
  std::string_view open;
  for (const TimelineEvent& event : profile.timeline) {
    const std::string_view name = ancestor(profile.kernels[event.kernel].origins[0].module, depth);
    if (!name.empty() && name != open) spans.push_back({std::string(name), event.start_ms});
    if (!name.empty()) spans.back().end_ms = event.start_ms + event.ms;
    open = name;
  }
  return spans;
}

}  // namespace burnish
