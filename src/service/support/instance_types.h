// An instance type is a kind of CPU or a kind of GPU. A machine with a card is of two.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace burnish::service {

// The CPU's, and then the GPU's if one can be used.
const std::vector<std::string>& own_instance_types();
// This machine's type for the same device as `type`, or else its CPU's.
const std::string& own_type_like(std::string_view type);

// "cpu" or "gpu".
std::string_view device_of(std::string_view type);

}  // namespace burnish::service
