#include "service/support/ids.h"

#include <sys/random.h>

#include <ctime>
#include <vector>

#include "base/error.h"

namespace burnish::service {
namespace {

std::string random_digits(size_t bytes) {
  std::vector<unsigned char> random(bytes);
  BURNISH_CHECK(getrandom(random.data(), bytes, 0) == std::ssize(random));
  std::string digits;
  for (const unsigned byte : random) digits += cat("{:02x}", byte);
  return digits;
}

}  // namespace

std::string new_id() { return random_digits(6); }

std::string new_secret() { return random_digits(24); }

bool is_same_secret(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  volatile int difference = 0;
  for (size_t i = 0; i < a.size(); ++i) difference = difference | (a[i] ^ b[i]);
  return difference == 0;
}

std::string time_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts = {};
  char text[32];
  return {text, std::strftime(text, sizeof text, "%FT%TZ", gmtime_r(&now, &parts))};
}

}  // namespace burnish::service
