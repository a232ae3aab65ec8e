// Where TensorRT's engines are kept.
#pragma once

#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace burnish::gpu {

// A folder in the user's cache for the engines of one model on one type of card, which no other
// process uses while this lives. ONNX Runtime names an engine without looking at the weights, so
// two models must never share one.
class EngineCache {
 public:
  // `identity` stands for the model, and all else that an engine depends on.
  EngineCache(const std::string& card_type, std::string_view identity);

  // Empty if it cannot be made.
  const std::string& folder() const { return folder_; }
  // Gives whether there was anything to remove.
  bool clear();

 private:
  std::string folder_;
  Descriptor lock_;
};

}  // namespace burnish::gpu
