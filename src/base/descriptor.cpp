#include "base/descriptor.h"

#include <unistd.h>

namespace burnish {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

}  // namespace burnish
