// Reads ONNX models. Operators are raised to the one opset that the graph knows.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/imported.h"

namespace burnish {

// Throws Error if the file is not a whole, valid ONNX model.
ImportedModel read_onnx(const std::string& path, const ImportOptions& options = {});
// The same for a serialized ModelProto that `owner` keeps alive.
ImportedModel parse_onnx(std::string_view bytes, std::shared_ptr<const void> owner,
                         const ImportOptions& options = {});

}  // namespace burnish
