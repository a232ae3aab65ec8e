// Reads Caffe models: a prototxt, in the current or the V1 format, and its .caffemodel.
#pragma once

#include <string>

#include "formats/imported.h"

namespace burnish {

// Throws Error if the files are not a whole, matching pair. Caffe reshapes a net to whatever it is
// fed, so the batch and the image's sizes are left open wherever the layers allow.
ImportedModel read_caffe(const std::string& path, const ImportOptions& options = {});

// The same, but the weights may be left out.
SourceInfo describe_caffe(const std::string& path, const ImportOptions& options = {});

}  // namespace burnish
