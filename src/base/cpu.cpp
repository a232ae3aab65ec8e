#include "base/cpu.h"

#include <sched.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/text.h"

namespace burnish {
namespace {

constexpr std::array<std::string_view, 4> kIsaNames = {"baseline", "neon", "avx2", "avx512"};

#if defined(__x86_64__)
std::array<unsigned, 4> cpuid(unsigned leaf) {
  std::array<unsigned, 4> r = {};
  __get_cpuid(leaf, r.data(), &r[1], &r[2], &r[3]);
  return r;
}

void identify(Cpu& cpu) {
  const auto id = cpuid(0);
  const std::array<unsigned, 4> vendor = {id[1], id[3], id[2], 0};
  cpu.vendor = reinterpret_cast<const char*>(vendor.data());

  const unsigned signature = cpuid(1)[0];
  cpu.family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  cpu.model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);

  const std::array brand = {cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004)};
  const char* text = reinterpret_cast<const char*>(brand.data());
  cpu.brand.assign(text, strnlen(text, sizeof brand));
  cpu.brand.erase(cpu.brand.find_last_not_of(' ') + 1).erase(0, cpu.brand.find_first_not_of(' '));
  cpu.l1_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  cpu.l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  cpu.l3_bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
}
#else
// Where cores differ, the fast ones come last, and do most of the work.
std::string last_core() {
  return cat("/sys/devices/system/cpu/cpu{}", sysconf(_SC_NPROCESSORS_CONF) - 1);
}

// The C library does not know them on Arm.
int64_t stated_cache_bytes(int wanted) {
  for (int index = 0;; ++index) {
    const std::string folder = cat("{}/cache/index{}/", last_core(), index);
    int level = 0;
    std::string type;
    int64_t kilobytes = 0;
    if (!(std::ifstream(folder + "level") >> level)) return 0;
    std::ifstream(folder + "type") >> type;
    std::ifstream(folder + "size") >> kilobytes;
    if (level == wanted && type != "Instruction") return kilobytes << 10;
  }
}

void identify(Cpu& cpu) {
  uint64_t id = 0;
  std::ifstream(last_core() + "/regs/identification/midr_el1") >> std::hex >> id;
  if (id == 0 && (getauxval(AT_HWCAP) & HWCAP_CPUID) != 0) asm("mrs %0, midr_el1" : "=r"(id));
  cpu.vendor = "arm";
  cpu.family = id >> 24 & 0xff;
  cpu.model = id >> 4 & 0xfff;
  cpu.brand = cat("Arm64 (implementer {:#x}, part {:#x})", cpu.family, cpu.model);
  cpu.l1_bytes = stated_cache_bytes(1);
  cpu.l2_bytes = stated_cache_bytes(2);
  cpu.l3_bytes = stated_cache_bytes(3);
}
#endif

int stated_cores(std::string_view text) {
  constexpr int kMostCores = 4096;
  int cores = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), cores).ptr;
  if (end != text.data() + text.size() || cores < 1 || cores > kMostCores) {
    fail("BURNISH_CORES is '{}'; set it to a number from 1 to {}", text, kMostCores);
  }
  return cores;
}

Isa capped_isa(std::string cap) {
  cap = lowercase(cap);
  const auto* name = cap.empty() ? &kIsaNames.back() : std::ranges::find(kIsaNames, cap);
  if (name == kIsaNames.end()) {
    fail("BURNISH_ISA is '{}'; set it to one of {}", cap, join(kIsaNames, ", "));
  }
  std::vector<Isa> isas = supported_isas();
  std::erase_if(isas, [&](Isa isa) { return static_cast<int>(isa) > name - kIsaNames.begin(); });
  return isas.back();
}

}  // namespace

std::string_view to_string(Isa isa) { return kIsaNames[static_cast<int>(isa)]; }

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::kBaseline};
#if defined(HWY_COMPILE_ONLY_SCALAR)
  // This build has no other kernels.
#elif defined(__x86_64__)
  // These built-ins also check that the system saves the registers.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return isas;
  }
  isas.push_back(Isa::kAvx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    isas.push_back(Isa::kAvx512);
  }
#elif defined(__aarch64__)
  isas.push_back(Isa::kNeon);
#endif
  return isas;
}

Isa active_isa() {
  static const Isa isa = [] {
    const char* cap = std::getenv("BURNISH_ISA");
    return capped_isa(cap ? cap : "");
  }();
  return isa;
}

const Cpu& this_cpu() {
  static const Cpu cpu = [] {
    Cpu found;
    identify(found);
    if (found.l1_bytes <= 0) found.l1_bytes = 32 << 10;
    if (found.l2_bytes <= 0) found.l2_bytes = 512 << 10;
    found.l3_bytes = std::max<int64_t>(found.l3_bytes, 0);
    return found;
  }();
  return cpu;
}

std::string machine_key() {
  const Cpu& cpu = this_cpu();
  return cat("{}-{}-{}-{}k-{}k-{}", cpu.vendor, cpu.family, cpu.model, cpu.l1_bytes >> 10,
             cpu.l2_bytes >> 10, active_isa());
}

std::vector<int> allowed_cores() {
  cpu_set_t mask;
  const bool known = sched_getaffinity(0, sizeof mask, &mask) == 0;
  const int64_t count = known ? CPU_SETSIZE : sysconf(_SC_NPROCESSORS_ONLN);
  std::vector<int> cores;
  for (int core = 0; core < count; ++core) {
    if (!known || CPU_ISSET(core, &mask)) cores.push_back(core);
  }
  return cores;
}

int usable_cores() {
  static const int cores = [] {
    // For tests, and for sandboxes whose limits cannot be read.
    const char* stated = std::getenv("BURNISH_CORES");
    if (stated && *stated) return stated_cores(stated);
    const int64_t allowed = std::ssize(allowed_cores());
    // Rounds up: a quota of 1.5 cores keeps two threads busy most of the time.
    const double paid_for = std::ceil(cpu_quota().value_or(allowed));
    return static_cast<int>(std::max(1.0, std::min<double>(allowed, paid_for)));
  }();
  return cores;
}

}  // namespace burnish
