#include "cases/case.h"

namespace burnish::testing {

std::vector<int64_t> tail_sizes() {
  std::vector<int64_t> sizes = {48, 63, 64, 65, 96, 111, 128, 197};
  for (int64_t size = 1; size <= 33; ++size) sizes.push_back(size);
  return sizes;
}

Shape random_shape(Random& random, int64_t rank, int64_t largest) {
  Shape shape(rank);
  for (int64_t& size : shape) size = random.between(1, largest);
  return shape;
}

}  // namespace burnish::testing
