// What this machine is and what it can run.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

enum class Isa : uint8_t { kBaseline, kNeon, kAvx2, kAvx512 };

std::string_view to_string(Isa isa);

// All that this CPU can run, the best last.
std::vector<Isa> supported_isas();
// The best of them, capped by BURNISH_ISA. Throws if that names no instruction set.
Isa active_isa();

struct Cpu {
  std::string brand;  // For people: it may be as vague as "AMD EPYC".
  std::string vendor;
  int family = 0;
  int model = 0;
  int64_t l1_bytes = 0;
  int64_t l2_bytes = 0;
  int64_t l3_bytes = 0;
};

const Cpu& this_cpu();

// Names the kind of machine on which timings carry over, the active instruction set included.
std::string machine_key();

// The numbers of the cores in the affinity mask, ascending.
std::vector<int> allowed_cores();

// The cores that the affinity mask and the cgroup quota leave to this process, unless
// BURNISH_CORES states another number.
int usable_cores();

}  // namespace burnish
