// What a call throws, as text that a table of cases can match.
#pragma once

#include <string>

#include "burnish/error.h"

namespace burnish::testing {

// The message, after "unsupported: " for an UnsupportedError. An InternalError is a bug, and passes
// through to fail the test.
template <class Call>
std::string error_of(const Call& call) {
  try {
    call();
    return "no error";
  } catch (const InternalError&) {
    throw;
  } catch (const UnsupportedError& error) {
    return std::string("unsupported: ") + error.what();
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace burnish::testing
