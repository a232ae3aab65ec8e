#include "formats/tensor_file.h"

#include "base/error.h"
#include "base/file.h"
#include "formats/identify.h"
#include "formats/npy.h"
#include "formats/npz.h"
#include "formats/onnx/tensors.h"
#include "ir/elements.h"

namespace burnish {
namespace {

// A TensorProto has no signature, so this is what a file is taken for when it is nothing else.
std::optional<onnx::TensorProto> as_tensor_proto(std::string_view bytes) {
  try {
    onnx::TensorProto proto = onnx::parse_tensor(bytes);
    return proto.data_type != 0 ? std::optional(std::move(proto)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<NamedTensor> parse_tensors(std::string_view bytes, const std::string& path) {
  if (bytes.starts_with(kNpyMagic)) return {{"", parse_npy(bytes)}};
  if (bytes.starts_with("PK")) return parse_npz(bytes);
  if (const std::optional<onnx::TensorProto> proto = as_tensor_proto(bytes)) {
    return {{std::string(proto->name), onnx::TensorReader(nullptr, path).read(*proto).clone()}};
  }
  const std::optional<FileKind> kind = identify(bytes);
  if (kind && kind->is_stand_in) fail("the file is {}; {}", kind->description, kind->cure);
  fail("the file is {}not a whole .npy, .npz or ONNX .pb tensor; save the data with numpy.savez",
       kind ? cat("{}, ", kind->description) : "");
}

}  // namespace

std::vector<NamedTensor> read_tensors(const std::string& path) {
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  try {
    return parse_tensors(file->bytes(), path);
  } catch (const Error&) {
    rethrow_with_context(path);
  }
}

void write_npy(const std::string& path, const Tensor& tensor) {
  // NumPy has no bfloat16, and float32 holds every one exactly.
  const Tensor plain =
      tensor.dtype() == DType::kBFloat16 ? converted(tensor, DType::kFloat32) : tensor;
  AtomicFile file(path);
  file.write(npy_header(plain));
  file.write(plain.data(), plain.byte_size());
  file.commit();
}

}  // namespace burnish
