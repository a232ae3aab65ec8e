// What Burnish throws, sorted by whose fault it is.
#pragma once

#include <stdexcept>

#include "burnish/export.h"

namespace burnish {

// A bad model, bad data or a failed job. The message names the cause and, if there is one, the
// cure.
class BURNISH_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The request is valid, but Burnish cannot do it yet.
class BURNISH_API UnsupportedError : public Error {
 public:
  using Error::Error;
};

// A bug in Burnish.
class BURNISH_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace burnish
