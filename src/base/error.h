// Short ways to throw, one for each kind of fault.
#pragma once

#include <string>

#include "base/format.h"
#include "burnish/error.h"

namespace burnish {

// The input is bad.
template <class... Args>
[[noreturn]] void fail(Pattern<Args...> pattern, const Args&... arguments) {
  throw Error(cat(pattern, arguments...));
}

// The input is fine, and beyond us.
template <class... Args>
[[noreturn]] void unsupported(Pattern<Args...> pattern, const Args&... arguments) {
  throw UnsupportedError(cat(pattern, arguments...));
}

// Inside a handler: throws the same kind of error again, as "<context>: <message>".
[[noreturn]] void rethrow_with_context(const std::string& context);

[[noreturn]] void failed_check(const char* condition, const char* file, int line);

}  // namespace burnish

// States what must hold unless Burnish has a bug. Active in every build.
#define BURNISH_CHECK(condition) \
  ((condition) ? void() : ::burnish::failed_check(#condition, __FILE_NAME__, __LINE__))
