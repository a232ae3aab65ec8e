// Runs an offline model as an application would, with the runtime library alone. It lets
// test_emulated.py try models on Arm64 without a cross build of the whole command.
//
// Its files hold tensors one after another. Each is a line with its name, a line such as
// "float32 1 40" with its type and sizes, and then its bytes.
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "burnish/model.h"

namespace {

burnish::TensorMap read_tensors(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(path + ": cannot be opened");
  burnish::TensorMap tensors;
  for (std::string name, line; std::getline(file, name) && std::getline(file, line);) {
    std::istringstream words(line);
    std::string dtype;
    words >> dtype;
    burnish::Shape shape;
    for (int64_t size = 0; words >> size;) shape.push_back(size);
    burnish::Tensor tensor(burnish::dtype_from_name(dtype).value(), shape);
    file.read(static_cast<char*>(tensor.data()), tensor.byte_size());
    if (!file) throw std::runtime_error(path + ": ends within " + name);
    tensors.emplace(name, tensor);
  }
  return tensors;
}

void write_tensors(const std::string& path, const burnish::TensorMap& tensors) {
  std::ofstream file(path, std::ios::binary);
  for (const auto& [name, tensor] : tensors) {
    file << name << '\n' << burnish::to_string(tensor.dtype());
    for (const int64_t size : tensor.shape()) file << ' ' << size;
    file << '\n';
    file.write(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
  if (!file.flush()) throw std::runtime_error(path + ": cannot be written");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: run_offline MODEL.burnish INPUTS OUTPUTS\n";
    return 2;
  }
  try {
    burnish::Context context(burnish::Model::load(argv[1]));
    write_tensors(argv[3], context.run(read_tensors(argv[2])));
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
