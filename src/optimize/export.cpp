#include "burnish/onnx.h"
#include "formats/onnx_writer.h"
#include "runtime/model_access.h"

namespace burnish {

void export_onnx(const Model& model, const std::string& path) {
  ModelAccess::expect_not_source(model, path);
  ModelAccess::expect_not_source(model, external_data_path(path));
  write_onnx(ModelAccess::program(model)->graph(), path);
}

}  // namespace burnish
