// Optimizes an ONNX model, saves the result, and runs it on zeros.
#include <burnish/burnish.h>

#include <iostream>
#include <vector>

namespace {

// Open sizes are taken as 1.
burnish::Tensor zeros_for(const burnish::TensorInfo& input) {
  burnish::Shape shape;
  for (const burnish::Dimension& dim : input.shape.value_or(std::vector<burnish::Dimension>())) {
    shape.push_back(dim.size == burnish::Dimension::kOpen ? 1 : dim.size);
  }
  return {input.dtype, shape};
}

void optimize_and_run(const char* source, const char* destination) {
  burnish::Options options;
  options.budget = 2;
  const auto [model, report] = burnish::optimize(source, options);
  std::cout << report.to_text();
  model.save(destination);

  burnish::TensorMap inputs;
  for (const burnish::TensorInfo& input : model.inputs()) inputs[input.name] = zeros_for(input);
  burnish::Context context(model);
  for (const auto& [name, tensor] : context.run(inputs)) {
    std::cout << name << ": " << tensor.size() << " elements\n";
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: optimize_model MODEL.onnx OUT.burnish\n";
    return 2;
  }
  try {
    optimize_and_run(argv[1], argv[2]);
  } catch (const burnish::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
