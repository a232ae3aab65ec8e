// Reads TensorFlow's frozen graphs and SavedModels, without TensorFlow.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/imported.h"

namespace burnish {

// `path` is that of a GraphDef, or of a SavedModel: its folder, its saved_model.pb, or a folder of
// its numbered versions. Throws Error for anything else, with advice for a checkpoint.
ImportedModel read_tensorflow(const std::string& path, const ImportOptions& options = {});
// The same for a GraphDef that `owner` keeps alive. Without one, all weights are copied.
ImportedModel parse_tensorflow(std::string_view bytes, std::shared_ptr<const void> owner,
                               const ImportOptions& options = {});

}  // namespace burnish
