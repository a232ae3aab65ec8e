#include "fuzz/harness.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "burnish/error.h"
#include "formats/wire.h"

namespace burnish::testing {

const TemporaryFolder& scratch() {
  static const TemporaryFolder folder;
  return folder;
}

Parcel::Parcel(std::string_view bytes) {
  for_each_field(bytes, [&](const Field& part) {
    if (part.number() == 1) model = part.bytes();
    if (part.number() == 2) weights = part.bytes();
    if (part.number() == 3) options.inputs.emplace_back(part.text());
    if (part.number() == 4) options.outputs.emplace_back(part.text());
    if (part.number() == 5) options.shapes = parse_tensor_info(part.bytes());
  });
}

}  // namespace burnish::testing

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    burnish::testing::try_input({data, size});
  } catch (const burnish::Error& error) {
    // By its words too, since a handler on the way may have changed its kind. libFuzzer would learn
    // them from find(), and put them in a name.
    const std::string_view text = error.what();
    const std::string_view words = "this is a bug in Burnish";
    if (std::search(text.begin(), text.end(), words.begin(), words.end()) == text.end() &&
        !dynamic_cast<const burnish::InternalError*>(&error)) {
      return 0;
    }
    std::fprintf(stderr, "InternalError: %s\n", error.what());
    std::abort();
  }
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t room, unsigned seed) {
  burnish::testing::Random random(seed);
  const std::string mutant = burnish::testing::mutate_input({data, size}, random);
  return mutant.copy(data, room);
}
