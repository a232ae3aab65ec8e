// A Parcel of a model and, if it has any, its external data.
#include "formats/onnx.h"

#include "fuzz/harness.h"
#include "fuzz/mutate.h"

namespace burnish::testing {

void try_input(std::string_view bytes) {
  const Parcel parcel(bytes);
  if (parcel.weights.empty()) {
    parse_onnx(parcel.model, nullptr, parcel.options);
    return;
  }
  scratch().write("weights", parcel.weights);
  read_onnx(scratch().write("model.onnx", parcel.model), parcel.options);
}

std::string mutate_input(std::string_view bytes, Random& random) {
  return mutate_message(bytes, random);
}

}  // namespace burnish::testing
