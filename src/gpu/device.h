// The GPU that this process uses: the first that NVIDIA's driver shows it. The driver is loaded
// when it is first asked for.
#pragma once

#include <cstddef>
#include <string>

namespace burnish::gpu {

// Set to a name, it makes ONNX Runtime's CPU provider play a GPU of that name. It is for tests.
constexpr const char* kStandInVariable = "BURNISH_GPU_STAND_IN";

struct Card {
  std::string name;
  // Such as "gpu-nvidia-a10-sm86". Timings and engines carry over between cards that share it.
  std::string type;
  int capability = 0;  // 86 for 8.6.
  bool is_stand_in = false;

  bool has_tf32() const { return capability >= 80; }
};

// Throws, naming the cause, if there is none.
Card find_card();

// Both have finished when they return.
void copy_to_card(const Card& card, void* to, const void* from, size_t bytes);
void copy_from_card(const Card& card, void* to, const void* from, size_t bytes);

}  // namespace burnish::gpu
