// Reads a SavedModel from its MetaGraph's graph, signatures and saver. TF2's graph of Python
// objects is left alone.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/imported.h"

namespace burnish::tensorflow {

// `message` is the content of the saved_model.pb in `folder`, which `owner` keeps alive. The result
// lists and counts the files of the variables.
ImportedModel import_saved_model(std::string_view message, std::shared_ptr<const void> owner,
                                 const std::string& folder, const ImportOptions& options);

}  // namespace burnish::tensorflow
