// The files that a session needs: its model for a moment, and TensorRT's engines for good.
#pragma once

#include <string>
#include <string_view>

namespace burnish::gpu {

// Private to this user, and removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string path(std::string_view name) const { return root_ + "/" + std::string(name); }

 private:
  std::string root_;
};

// A folder in the user's cache for the engines of one model on one type of card, which no other
// process uses while this lives. ONNX Runtime names an engine without looking at the weights, so
// two models must never share one.
class EngineCache {
 public:
  // `identity` stands for the model, and all else that an engine depends on.
  EngineCache(const std::string& card_type, std::string_view identity);
  EngineCache(const EngineCache&) = delete;
  EngineCache& operator=(const EngineCache&) = delete;
  ~EngineCache();

  // Empty if it cannot be made.
  const std::string& folder() const { return folder_; }
  // Gives whether there was anything to remove.
  bool clear();

 private:
  std::string folder_;
  int lock_ = -1;
};

}  // namespace burnish::gpu
