// Registers an operator, converts a model that uses it, and runs the saved result. The operator
// com.example.Distance {power} takes two float32 [n, d] and gives the [n] distances of their rows.
#include <burnish/burnish.h>

#include <cmath>
#include <iostream>
#include <vector>

namespace {

using burnish::CustomNode;
using burnish::Tensor;
using burnish::TensorInfo;

std::vector<TensorInfo> infer(const CustomNode& /*node*/, std::span<const TensorInfo> inputs) {
  if (inputs.size() != 2) throw burnish::Error("expected two inputs");
  for (const TensorInfo& input : inputs) {
    if (input.dtype != burnish::DType::kFloat32 || !input.shape || input.shape->size() != 2) {
      throw burnish::Error("expected float32 matrices");
    }
  }
  const std::vector<burnish::Dimension> a = inputs[0].shape.value();
  const std::vector<burnish::Dimension> b = inputs[1].shape.value();
  // Sizes that are still open are checked when the rule runs again, on the real ones.
  for (const size_t axis : {0, 1}) {
    if (a[axis].size >= 0 && b[axis].size >= 0 && a[axis].size != b[axis].size) {
      throw burnish::Error("the inputs must have the same shape");
    }
  }
  return {{.dtype = burnish::DType::kFloat32, .shape = {{a[0]}}}};
}

void run(const CustomNode& node, std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  const float power = node.has("power") ? node.get_float("power") : 2;
  const int64_t width = inputs[0].shape()[1];
  const std::span<const float> a = inputs[0].values<float>();
  const std::span<const float> b = inputs[1].values<float>();
  const std::span<float> distances = outputs[0].values<float>();
  CustomNode::parallel_for(std::ssize(distances), [&](int64_t row) {
    float sum = 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      sum += std::pow(std::abs(a[i] - b[i]), power);
    }
    distances[row] = std::pow(sum, 1 / power);
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: custom_operator MODEL.onnx OUT.burnish\n";
    return 2;
  }
  try {
    burnish::register_operator({"com.example.Distance", infer, run});
    burnish::convert(argv[1]).save(argv[2]);

    burnish::Context context(burnish::Model::load(argv[2]));
    const Tensor a = Tensor::of<float>({2, 2}, {3, 4, 5, 12});
    const Tensor b(burnish::DType::kFloat32, {2, 2});
    for (const float distance : context.run({a, b})[0].values<float>()) {
      std::cout << distance << '\n';
    }
  } catch (const burnish::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
