// Where a model comes from.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace burnish {

enum class Framework : uint8_t { kOnnx, kCaffe, kTensorFlow };

class Source {
 public:
  // An ONNX file, a Caffe prototxt, a TensorFlow graph, a SavedModel's folder, a file of PyTorch's,
  // a Detectron2 config or an offline model. They are told apart by their contents, and failing
  // that by their suffix.
  Source(std::string path, std::optional<Framework> framework = {})  // NOLINT(*-constructor)
      : path_(std::move(path)), framework_(framework) {}
  Source(const char* path) : path_(path) {}  // NOLINT(google-explicit-constructor)

  // A serialized ModelProto or GraphDef. The bytes must last for the call that takes the source,
  // and no longer.
  static Source memory(std::string_view bytes, std::optional<Framework> framework = {}) {
    Source source("", framework);
    source.bytes_ = bytes;
    return source;
  }
  static Source onnx(std::string_view bytes) { return memory(bytes, Framework::kOnnx); }
  static Source graph_def(std::string_view bytes) { return memory(bytes, Framework::kTensorFlow); }

  const std::string& path() const { return path_; }
  const std::optional<std::string_view>& bytes() const { return bytes_; }
  // Only if the caller stated it.
  std::optional<Framework> framework() const { return framework_; }

 private:
  std::string path_;
  std::optional<std::string_view> bytes_;
  std::optional<Framework> framework_;
};

}  // namespace burnish
