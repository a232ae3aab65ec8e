#include "gpu/device.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "runtime/backend.h"

namespace burnish::gpu {
namespace {

// The few calls that are needed have kept their binary interface for many years, and declaring
// them here spares the build the CUDA toolkit.
class Driver {
 public:
  Driver() : library_(dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)) {
    if (!library_) fail("NVIDIA's driver is not installed ({})", dlerror());
    call("cuInit", 0U);
    call("cuDeviceGet", &device_, 0);
  }

  Card describe() const {
    constexpr int kCapabilityMajor = 75;
    constexpr int kCapabilityMinor = 76;
    char name[256] = {};
    int major = 0;
    int minor = 0;
    call("cuDeviceGetName", &name[0], int{sizeof(name) - 1}, device_);
    call("cuDeviceGetAttribute", &major, kCapabilityMajor, device_);
    call("cuDeviceGetAttribute", &minor, kCapabilityMinor, device_);
    return {.name = name, .capability = 10 * major + minor};
  }

  // ONNX Runtime's memory belongs to the primary context.
  void enter_context() const {
    static void* const context = [this] {
      void* primary = nullptr;
      call("cuDevicePrimaryCtxRetain", &primary, device_);
      return primary;
    }();
    call("cuCtxSetCurrent", context);
  }

  template <class... Args>
  void call(const char* name, Args... arguments) const {
    const int status = function<Args...>(name)(arguments...);
    if (status == 0) return;
    const char* text = nullptr;
    function<int, const char**>("cuGetErrorString")(status, &text);
    fail("NVIDIA's driver says: {} ({} gave {})", text ? text : "unknown error", name, status);
  }

 private:
  template <class... Args>
  using Function = int (*)(Args...);

  template <class... Args>
  Function<Args...> function(const char* name) const {
    void* address = dlsym(library_, name);
    if (!address) fail("NVIDIA's driver lacks {}; install a newer one", name);
    return reinterpret_cast<Function<Args...>>(address);
  }

  void* library_;
  int device_ = 0;
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

// It serves as the name of a folder.
std::string type_of_card(const Card& card) {
  std::string type(kGpuPrefix);
  for (char c : card.name + " ") {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      type += c;
    } else if (!type.ends_with('-')) {
      type += '-';
    }
  }
  return cat("{}sm{}", type, card.capability);
}

}  // namespace

Card find_card() {
  constexpr int kStandInCapability = 80;
  const char* role = std::getenv(kStandInVariable);
  Card card = role && *role ? Card{cat("stand-in {}", role), "", kStandInCapability, true}
                            : driver().describe();
  card.type = type_of_card(card);
  return card;
}

void copy_to_card(const Card& card, void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  if (card.is_stand_in) return void(std::memcpy(to, from, bytes));
  driver().enter_context();
  driver().call("cuMemcpyHtoD_v2", reinterpret_cast<uint64_t>(to), from, bytes);
  // The copy may only have been staged, and ONNX Runtime's stream does not wait for this one.
  driver().call("cuStreamSynchronize", static_cast<void*>(nullptr));
}

void copy_from_card(const Card& card, void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  if (card.is_stand_in) return void(std::memcpy(to, from, bytes));
  driver().enter_context();
  driver().call("cuMemcpyDtoH_v2", to, reinterpret_cast<uint64_t>(from), bytes);
}

}  // namespace burnish::gpu
