// A .npy, .npz or .pb file.
#include "formats/npy.h"
#include "formats/npz.h"
#include "formats/tensor_file.h"
#include "fuzz/harness.h"
#include "fuzz/mutate.h"

namespace burnish::testing {

void try_input(std::string_view bytes) {
  if (bytes.starts_with(kNpyMagic)) {
    parse_npy(bytes).clone();
  } else if (bytes.starts_with("PK")) {
    for (const NamedTensor& entry : parse_npz(bytes)) entry.tensor.clone();
  } else {
    for (const NamedTensor& entry : read_tensors(scratch().write("data", bytes)))
      entry.tensor.clone();
  }
}

std::string mutate_input(std::string_view bytes, Random& random) {
  if (bytes.starts_with("PK"))
    return random.chance(0.5) ? mutate_bytes(bytes) : mutate_numbers(bytes, random);
  if (!bytes.starts_with(kNpyMagic)) return mutate_message(bytes, random);

  // In version 1, two bytes before the header hold its length.
  constexpr size_t kStart = kNpyMagic.size() + 4;
  const size_t end = bytes.find('\n', kStart);
  if (end == std::string_view::npos || random.chance(0.3)) return mutate_bytes(bytes);
  const std::string header = mutate_text(bytes.substr(kStart, end - kStart), random) + "\n";
  const std::string length = {static_cast<char>(header.size()),
                              static_cast<char>(header.size() >> 8)};
  return std::string(bytes.substr(0, kStart - 2)).append(length + header).append(bytes, end + 1);
}

}  // namespace burnish::testing
