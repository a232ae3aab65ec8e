// Requests and answers of the Open Inference Protocol. With Triton's binary tensors, the body is
// JSON of a length that a header states, followed by the tensors' bytes in order.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "service/http/message.h"
#include "service/inference/endpoint.h"

namespace burnish::service {

constexpr uint64_t kMaxInferenceBytes = 256'000'000;
// Parsed, a number takes up to twelve times the room of its text.
constexpr uint64_t kMaxInferenceJsonBytes = 32'000'000;

struct Inference {
  struct Output {
    size_t index;
    bool is_binary;
  };

  std::optional<std::string> id;
  // In the model's order.
  std::vector<Tensor> inputs;
  // In the order asked for.
  std::vector<Output> outputs;
};

Inference read_inference(http::Request& request, const Model& model);
http::Response answer_inference(const Inference& inference, const std::string& name,
                                const Version& version, std::span<const Tensor> outputs);

Json model_metadata(const std::string& name, const Version& version);
// What Triton's tools read in its place.
Json model_config(const std::string& name, const Version& version);

}  // namespace burnish::service
