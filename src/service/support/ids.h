// Ids, secrets and times, as text.
#pragma once

#include <string>
#include <string_view>

namespace burnish::service {

// Hexadecimal digits only, so that it is safe in a path, a URL and a shell.
std::string new_id();
std::string new_secret();
// Takes as long wherever they differ.
bool is_same_secret(std::string_view a, std::string_view b);

// Such as "2026-01-31T09:30:00Z".
std::string time_now();

}  // namespace burnish::service
