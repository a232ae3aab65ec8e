// Loading and running optimized models.
//
//   const burnish::Model model = burnish::Model::load("resnet50.burnish");
//   burnish::Context context(model);  // One for each thread that runs the model.
//   const burnish::Tensor logits = context.run({image})[0];
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "burnish/error.h"
#include "burnish/export.h"
#include "burnish/tensor.h"

namespace burnish {

// The size of one axis of an input or output.
struct Dimension {
  // Known only when the model runs.
  static constexpr int64_t kOpen = -1;

  int64_t size = kOpen;
  // What an open size is called, such as "batch". Empty if it has no name.
  std::string name;
};

// One of a model's inputs or outputs.
struct TensorInfo {
  std::string name;
  DType dtype = DType::kFloat32;
  // Absent when even the rank is open.
  std::optional<std::vector<Dimension>> shape;
};

// Such as "input_ids: int64[batch,length]".
BURNISH_API std::string to_string(const TensorInfo& info);

using TensorMap = std::map<std::string, Tensor, std::less<>>;
using Metadata = std::map<std::string, std::string>;

struct SaveOptions {
  // Also keeps the weights as this machine's kernels read them. The file is two or three times as
  // large, but there it opens sooner, and processes share its memory. It still opens anywhere.
  bool keep_packed = false;
};

// A model that is ready to run on this machine. It is immutable, so threads may share it, and its
// copies share the weights.
class BURNISH_API Model {
 public:
  // Opens an offline model. `threads` is the most that one run uses; 0 means the count that the
  // model was tuned with. Either is capped by the cores that this process may use.
  // While the model lives, replace its file by renaming another over it, never by writing into it.
  static Model load(const std::string& path, int threads = 0);

  // Writes an offline model, whole or not at all. Refuses to replace the model that this one was
  // imported from.
  void save(const std::string& path) const;
  void save(const std::string& path, const SaveOptions& options) const;

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  int threads() const;
  // What the user should be told once, such as that the model was tuned for another CPU.
  const std::vector<std::string>& warnings() const;
  // Texts that are saved with the model and play no part in a run. See docs/offline-model.md.
  const Metadata& metadata() const;

 private:
  friend class ModelAccess;
  struct State;

  explicit Model(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

// One caller's working memory for a model, which it keeps alive. It is cheap to make, and for one
// thread at a time.
//
// An input of another element type is converted if that loses nothing but float precision.
class BURNISH_API Context {
 public:
  explicit Context(const Model& model);
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  // Inputs and outputs are in the model's order. The span lasts until the next run, but a copy of
  // one of its tensors stays valid and unchanged, and is the caller's to write to. A run on shapes
  // that were seen before allocates nothing, if no input needs converting and no such copy of the
  // last outputs is still held.
  std::span<const Tensor> run(std::span<const Tensor> inputs);
  std::span<const Tensor> run(std::initializer_list<Tensor> inputs) {
    return run(std::span(inputs.begin(), inputs.size()));
  }
  // Inputs and outputs by name.
  TensorMap run(const TensorMap& inputs);

  // Starts afresh, and frees the working memory.
  void reset();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace burnish
