// One session of ONNX Runtime. All that includes its header is in ort/, behind this.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/device.h"
#include "gpu/settings.h"

namespace burnish::gpu {

enum class Provider : uint8_t { kCuda, kTensorRt, kCpu };

// A node of the graph as ONNX Runtime has rewritten it.
struct PlacedNode {
  std::string name;
  std::string op;
  Provider provider = Provider::kCpu;
};

struct EngineSpec {
  Card card;
  Settings settings;
  int threads = 1;
  // A provider_form() as ONNX, and its path if the weights are too large to be inside.
  // Both may go once the engine is open.
  std::string_view bytes;
  std::string path;
  size_t inputs = 0;
  size_t outputs = 0;
  // For a CUDA graph, whose outputs need their memory before the run.
  std::vector<Type> output_types;
  std::string cache;
  // If not empty, nodes are timed into a file whose path starts so.
  std::string trace_prefix;
};

// Safe to share between threads.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::vector<Tensor> run(std::span<const Tensor> inputs) = 0;
  virtual std::vector<PlacedNode> placement() const = 0;
  // Gives the file's path.
  virtual std::string end_trace() = 0;
};

// These load ONNX Runtime, and throw if it or the provider cannot be.
std::string runtime_version(const Card& card);
void check_provider(const Card& card, Provider provider);
std::unique_ptr<Engine> open_engine(const EngineSpec& spec);

}  // namespace burnish::gpu
