// A session, with its providers and the names of its tensors.
#pragma once

#include <string>
#include <vector>

#include "gpu/engine.h"
#include "gpu/ort/api.h"

namespace burnish::gpu {

// It runs on tensors in host memory. ONNX Runtime keeps the weights and an arena on the card.
class PlainEngine : public Engine {
 public:
  explicit PlainEngine(const EngineSpec& spec);

  std::vector<Tensor> run(std::span<const Tensor> inputs) override;
  std::vector<PlacedNode> placement() const override;
  std::string end_trace() override;

  OrtSession* session() const { return session_.get(); }

 private:
  Tensor adopt(Owned<OrtValue> value) const;

  const Api& api_;
  Owned<OrtSession> session_;
  Owned<OrtMemoryInfo> host_;
  // The inputs' and then the outputs'.
  std::vector<std::string> names_;
  std::vector<const char*> name_pointers_;
};

}  // namespace burnish::gpu
