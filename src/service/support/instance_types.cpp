#include "service/support/instance_types.h"

#include "base/cpu.h"
#include "burnish/error.h"
#include "gpu/gpu.h"
#include "runtime/backend.h"

namespace burnish::service {

const std::vector<std::string>& own_instance_types() {
  static const std::vector<std::string> types = []() -> std::vector<std::string> {
    try {
      return {machine_key(), gpu::find_target().card.type};
    } catch (const Error&) {
      return {machine_key()};
    }
  }();
  return types;
}

const std::string& own_type_like(std::string_view type) {
  return is_gpu_machine(type) ? own_instance_types().back() : own_instance_types().front();
}

std::string_view device_of(std::string_view type) { return is_gpu_machine(type) ? "gpu" : "cpu"; }

}  // namespace burnish::service
