// Header-only, so that a deployed runtime needs no libfmt.
#define FMT_HEADER_ONLY
#include "base/format.h"

namespace burnish {

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace burnish
