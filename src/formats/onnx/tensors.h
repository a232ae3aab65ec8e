// From TensorProto to Tensor, wherever and however the elements are stored.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/file.h"
#include "burnish/tensor.h"
#include "formats/onnx/proto.h"

namespace burnish::onnx {

// Such as "float32" or "float8e4m3fn", for any of ONNX's element types.
std::string element_type_name(int64_t number);
// Throws UnsupportedError for those that Burnish lacks.
DType element_type(int64_t number);

// The file that holds an external tensor of the model at `model_path`.
std::string external_path(const std::string& model_path, const TensorProto& proto);

class TensorReader {
 public:
  // Tensors view the protos' bytes only if there is an `owner` to keep those alive. External data
  // is looked for beside `path`, which is empty for a model in memory.
  TensorReader(std::shared_ptr<const void> owner, std::string path)
      : owner_(std::move(owner)), path_(std::move(path)) {}

  // Errors name the tensor, except that UnsupportedErrors are the same for all of a kind.
  Tensor read(const TensorProto& proto);
  // The size of the other files that have been read from.
  int64_t external_bytes() const;

 private:
  Tensor read_sparse(const TensorProto& proto, DType dtype);
  Tensor read_external(const TensorProto& proto, DType dtype);
  const std::shared_ptr<const MappedFile>& open_external(const std::string& path);

  std::shared_ptr<const void> owner_;
  std::string path_;
  std::map<std::string, std::shared_ptr<const MappedFile>> external_files_;
};

}  // namespace burnish::onnx
