// What the fuzz targets share. Each defines the first two functions. See docs/hardening.md.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/imported.h"
#include "support/folder.h"
#include "support/tensors.h"

namespace burnish::testing {

// May throw Error. An InternalError, or an exception of any other kind, is a fault.
void try_input(std::string_view bytes);
std::string mutate_input(std::string_view bytes, Random& random);

// For parsers that take a path.
const TemporaryFolder& scratch();

// An importer's input is a protobuf message of these fields, so that one mutator serves all files.
struct Parcel {
  explicit Parcel(std::string_view bytes);

  std::string_view model;    // 1
  std::string_view weights;  // 2
  ImportOptions options;     // 3: inputs, 4: outputs, 5: Tensor Information
};

}  // namespace burnish::testing
