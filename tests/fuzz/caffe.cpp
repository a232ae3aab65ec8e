// A Parcel of a prototxt and its .caffemodel. Without that, the net is only described.
#include "formats/caffe.h"

#include "fuzz/harness.h"
#include "fuzz/mutate.h"

namespace burnish::testing {

void try_input(std::string_view bytes) {
  Parcel parcel(bytes);
  const std::string path = scratch().write("net.prototxt", parcel.model);
  if (parcel.weights.empty()) {
    describe_caffe(path, parcel.options);
    return;
  }
  parcel.options.weights = scratch().write("net.caffemodel", parcel.weights);
  read_caffe(path, parcel.options);
}

std::string mutate_input(std::string_view bytes, Random& random) {
  return mutate_message(bytes, random);
}

}  // namespace burnish::testing
