// A profile as JSON, and as a trace. docs/profiler.md lists the keys.
#include <cmath>
#include <utility>

#include "burnish/version.h"
#include "optimize/json.h"
#include "optimize/report_view.h"
#include "profile/profile_view.h"

namespace burnish {
namespace {

using documents::dump;
using documents::Json;
using documents::list_of;

constexpr int kDeepestModule = 8;

Json with_line(Json json, const SourceLine& line) {
  const bool is_known = !line.file.empty();
  json["file"] = is_known ? Json(line.file) : Json();
  json["line"] = is_known ? Json(line.line) : Json();
  json["text"] = line.text;
  return json;
}

Json encode_origin(const NodeOrigin& origin) {
  const auto encode_frame = [](const SourceLine& frame) {
    return with_line({{"function", frame.function}}, frame);
  };
  return {{"node", origin.name},
          {"op", origin.op},
          {"module", origin.module},
          {"stack", list_of(origin.stack, encode_frame)}};
}

Json encode_kernel(const KernelProfile& kernel, const MachineLimits& limits) {
  return with_line(
      {{"name", kernel.name()},
       {"op", kernel.op},
       {"tactic", kernel.tactic},
       {"shapes", kernel.shapes},
       {"calls", kernel.calls},
       {"time_ms", kernel.ms},
       {"flops", kernel.flops},
       {"bytes", kernel.bytes},
       {"gflops", kernel.gflops()},
       {"gbps", kernel.gbps()},
       {"share_of_limit", limits.share_of(kernel)},
       {"threads", kernel.threads},
       {"reference", kernel.is_reference()},
       {"nodes", list_of(kernel.origins, [](const auto& origin) { return origin.name; })},
       {"module", kernel.origins[0].module}},
      kernel.origins[0].line());
}

Json encode_total(const TimeTotal& total) {
  return {{"name", total.name}, {"time_ms", total.ms}, {"kernels", total.kernels}};
}

Json encode_line(const LineTotal& total) {
  return with_line({{"time_ms", total.ms}, {"with_calls_ms", total.with_calls_ms}}, total.where);
}

Json encode_advice(const Advice& advice) {
  Json json = with_line({{"rule", advice.rule}, {"cost_ms", advice.cost_ms}}, advice.where);
  json.update({{"nodes", advice.nodes},
               {"message", advice.message},
               {"before", advice.before},
               {"after", advice.after},
               {"fixed", advice.is_fixed},
               {"framework_ms", advice.framework_ms ? Json(*advice.framework_ms) : Json()}});
  return json;
}

// Whole nanoseconds keep a module's slices inside each other, which viewers insist on.
Json slice(const std::string& name, std::string_view category, int track, double start_ms,
           double end_ms) {
  const double start = std::round(start_ms * 1e6);
  return {{"name", name},
          {"cat", category},
          {"ph", "X"},
          {"pid", 1},
          {"tid", track},
          {"ts", start / 1e3},
          {"dur", (std::round(end_ms * 1e6) - start) / 1e3}};
}

Json naming(std::string_view what, int thread, const std::string& name) {
  return {{"name", what}, {"ph", "M"}, {"pid", 1}, {"tid", thread}, {"args", {{"name", name}}}};
}

}  // namespace

std::string Profile::to_json() const {
  const double total = kernel_ms();
  const auto encode_operator = [&](const KernelProfile& kernel) {
    Json json = encode_kernel(kernel, limits);
    json["share"] = total > 0 ? kernel.ms / total : 0;
    json["origins"] = list_of(kernel.origins, encode_origin);
    return json;
  };
  Json json = {{"model", {{"name", title_of(source)}, {"input_format", source.format}}},
               {"version", BURNISH_VERSION},
               {"machine",
                {{"cpu", hardware.cpu},
                 {"isa", hardware.isa},
                 {"threads", hardware.threads},
                 {"peak_gflops", limits.gflops},
                 {"peak_gbps", limits.gbps}}},
               {"inputs", inputs},
               {"runs", runs},
               {"run_ms", run_ms},
               {"profiled_ms", profiled_ms},
               {"kernel_ms", total},
               {"memory",
                {{"high_water_bytes", memory.high_water_bytes()},
                 {"weight_bytes", memory.weight_bytes},
                 {"working_bytes", memory.working_bytes},
                 {"peak_kernel", memory.peak_kernel}}},
               {"advice", list_of(advice, encode_advice)},
               {"operator_types", list_of(operator_types, encode_total)},
               {"modules", list_of(modules, encode_total)},
               {"lines", list_of(lines, encode_line)},
               {"operators", list_of(kernels, encode_operator)},
               {"warnings", warnings}};
  if (!hardware.gpu.empty()) {
    json["machine"].update({{"gpu", hardware.gpu}, {"gpu_runtime", hardware.gpu_runtime}});
  }
  if (!framework.empty()) json["framework"] = {{"name", framework}, {"run_ms", framework_ms}};
  return dump(json, 2);
}

std::string Profile::to_trace() const {
  Json events = {naming("process_name", 1, title_of(source)), naming("thread_name", 1, "Kernels"),
                 naming("thread_name", 2, "Modules")};
  std::vector<Json> details;
  for (const KernelProfile& kernel : kernels) details.push_back(encode_kernel(kernel, limits));
  for (const TimelineEvent& event : timeline) {
    const KernelProfile& kernel = kernels[event.kernel];
    Json call = slice(kernel.name(), kernel.op, 1, event.start_ms, event.start_ms + event.ms);
    // In a loop, they would be most of the file.
    if (!details[event.kernel].is_null()) call["args"] = std::exchange(details[event.kernel], {});
    events.push_back({{"name", "Intermediate results"},
                      {"ph", "C"},
                      {"pid", 1},
                      {"ts", call["ts"]},
                      {"args", {{"bytes", event.live_bytes}}}});
    events.push_back(std::move(call));
  }
  for (int depth = 1; depth <= kDeepestModule; ++depth) {
    for (const ModuleSpan& span : module_spans(*this, depth)) {
      events.push_back(slice(span.name, "module", 2, span.start_ms, span.end_ms));
    }
  }
  return dump({{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}}, -1);
}

}  // namespace burnish
