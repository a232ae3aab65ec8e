#include "base/error.h"

namespace burnish {

void rethrow_with_context(const std::string& context) {
  const auto message = [&](const Error& error) { return context + ": " + error.what(); };
  try {
    throw;
  } catch (const UnsupportedError& error) {
    throw UnsupportedError(message(error));
  } catch (const InternalError& error) {
    throw InternalError(message(error));
  } catch (const Error& error) {
    throw Error(message(error));
  }
}

void failed_check(const char* condition, const char* file, int line) {
  throw InternalError(
      cat("this is a bug in Burnish, please report it: {} fails at {}:{}", condition, file, line));
}

}  // namespace burnish
