// Where a model's time goes, and which lines of its code to change. docs/profiler.md is the manual.
//
//   const burnish::Profile profile = burnish::profile("resnet50.onnx");
//   std::cout << profile.to_text();
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/export.h"
#include "burnish/optimize.h"

namespace burnish {

struct SourceLine {
  std::string file;  // Empty where no source code is known.
  int line = 0;
  std::string function;
  std::string text;  // Empty if the file is not at hand.
};

// A node of the user's model.
struct NodeOrigin {
  std::string name;
  std::string op;
  std::string module;
  // The calls that made it, innermost first, without PyTorch's own.
  std::vector<SourceLine> stack;

  SourceLine line() const { return stack.empty() ? SourceLine() : stack[0]; }
};

// Figures are for one run of the model, over all the calls that it makes.
struct KernelProfile {
  std::string op;
  std::string tactic;  // "reference" if it has no fast kernel.
  std::string shapes;  // As stored, so channels may be last.
  int64_t calls = 0;
  double ms = 0;
  double flops = 0;
  double bytes = 0;  // That it reads and writes.
  int threads = 1;
  // The nodes that it stands for, of which the first does the main work. Never empty.
  std::vector<NodeOrigin> origins;

  const std::string& name() const { return origins[0].name; }
  bool is_reference() const { return tactic == "reference"; }
  double gflops() const { return ms > 0 ? flops / ms * 1e-6 : 0; }
  double gbps() const { return ms > 0 ? bytes / ms * 1e-6 : 0; }
};

// Measured on this machine, with the model's threads.
struct MachineLimits {
  double gflops = 0;  // In float32.
  double gbps = 0;    // Within as much memory as the model uses.

  // Of the limit that it comes nearer to. Caches, narrow types and Winograd's method can pass 1.
  double share_of(const KernelProfile& kernel) const {
    const double arithmetic = kernel.gflops() / gflops;
    const double memory = kernel.gbps() / gbps;
    return arithmetic > memory ? arithmetic : memory;
  }
};

// An operator type or a module.
struct TimeTotal {
  std::string name;
  double ms = 0;
  int kernels = 0;
};

struct LineTotal {
  SourceLine where;
  double ms = 0;             // Of the kernels that the line makes itself.
  double with_calls_ms = 0;  // With those of the code that it calls.
};

struct MemoryUse {
  int64_t weight_bytes = 0;
  int64_t working_bytes = 0;  // What each caller needs for intermediate results and outputs.
  std::string peak_kernel;    // During which the most of that is in use.

  int64_t high_water_bytes() const { return weight_bytes + working_bytes; }
};

// One call of a kernel.
struct TimelineEvent {
  int kernel = 0;
  double start_ms = 0;
  double ms = 0;
  int64_t live_bytes = 0;  // Of intermediate results.
};

struct Advice {
  std::string rule;
  // The measured time of the work that the change removes or speeds up. If Burnish has fixed it,
  // that is what the model as written pays.
  double cost_ms = 0;
  SourceLine where;
  std::vector<std::string> nodes;
  std::string message;  // The cause, the change, and what it is worth.
  std::string before;
  std::string after;
  bool is_fixed = false;
  // What it costs in PyTorch's eager run, if it was seen there.
  std::optional<double> framework_ms;
};

struct Profile {
  ModelInfo source;
  Hardware hardware;
  MachineLimits limits;
  std::string inputs;  // The types and shapes that were run.
  int runs = 0;
  // A run as a deployment makes it, and one with each kernel timed.
  double run_ms = 0;
  double profiled_ms = 0;
  // PyTorch and its version, and the time of its eager run. Only for a module.
  std::string framework;
  double framework_ms = 0;
  MemoryUse memory;

  // In the order in which they first run.
  std::vector<KernelProfile> kernels;
  std::vector<TimelineEvent> timeline;
  // These four have the dearest first.
  std::vector<TimeTotal> operator_types;
  std::vector<TimeTotal> modules;
  std::vector<LineTotal> lines;
  std::vector<Advice> advice;
  // By file and number, the text of those lines and their neighbours.
  std::map<std::string, std::map<int, std::string>> excerpts;
  std::vector<std::string> warnings;

  double kernel_ms() const {
    double total = 0;
    for (const KernelProfile& kernel : kernels) total += kernel.ms;
    return total;
  }

  // A summary for a terminal, with ANSI colours if asked.
  BURNISH_API std::string to_text(bool color = false) const;
  BURNISH_API std::string to_json() const;
  // In Chrome's Trace Event format, which Perfetto opens.
  BURNISH_API std::string to_trace() const;
  // A page that needs no other file.
  BURNISH_API std::string to_html() const;
};

// Profiles the model that convert() gives, or an offline model as it is, on the largest of the test
// samples or stated shapes.
BURNISH_API Profile profile(const Source& source, const Options& options = {});
BURNISH_API Profile profile(const Model& model, const Options& options = {});

}  // namespace burnish
