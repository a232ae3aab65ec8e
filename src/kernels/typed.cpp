// The elementwise operators on other types than float, which build masks and indices, and the rare
// functions of floats. Each is a plain loop over dense arrays, left to the compiler to vectorize;
// one driver broadcasts for all of them.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>

#include "ir/elements.h"
#include "kernels/nest.h"
#include "kernels/plain_kernel.h"
#include "kernels/strided_copy.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

constexpr int kMaxInputs = 3;

using Inputs = std::array<const void*, kMaxInputs>;
using Loop = void (*)(const Inputs& from, void* to, int64_t size);

// A bool in memory. Any byte is safe to read as this, and compilers vectorize it more readily.
enum class Flag : uint8_t {};

template <class T>
auto read(T value) {
  if constexpr (std::is_same_v<T, Flag>) {
    return value != Flag{};
  } else {
    return value;
  }
}

template <class Function, class Out, class... In>
void loop(const Inputs& from, void* to, int64_t size) {
  [&]<size_t... kIndex>(Out* __restrict out, Inputs in, std::index_sequence<kIndex...>) {
    for (int64_t i = 0; i < size; ++i) {
      out[i] = static_cast<Out>(Function()(read(static_cast<const In*>(in[kIndex])[i])...));
    }
  }
  (static_cast<Out*>(to), from, std::index_sequence_for<In...>());
}

struct Select {
  template <class T>
  T operator()(bool condition, T yes, T no) const {
    return condition ? yes : no;
  }
};

struct IsNaN {
  bool operator()(float x) const { return std::isnan(x); }
};

// As convert() does it: floats that the integer cannot hold saturate, and NaN gives zero.
template <class To>
struct Convert {
  template <class From>
  auto operator()(From x) const {
    if constexpr (std::is_same_v<To, Flag>) {
      return x != From{};
    } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
      using Limits = std::numeric_limits<To>;
      if (std::isnan(x)) return To{};
      if (x <= static_cast<From>(Limits::min())) return Limits::min();
      return x >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(x);
    } else {
      return static_cast<To>(x);
    }
  }
};

// Returns choose(T{}) for the types that masks, indices and images come in, and else null.
template <class Choose>
Loop for_common_type(DType dtype, const Choose& choose) {
  if (dtype == DType::kFloat32) return choose(float{});
  if (dtype == DType::kInt64) return choose(int64_t{});
  if (dtype == DType::kInt32) return choose(int32_t{});
  if (dtype == DType::kUint8) return choose(uint8_t{});
  return dtype == DType::kBool ? choose(Flag{}) : nullptr;
}

Loop cast_loop(const Site& site) {
  return for_common_type(site.input(0).dtype, [&]<class From>(From) {
    return for_common_type(site.output(0).dtype,
                           []<class To>(To) -> Loop { return loop<Convert<To>, To, From>; });
  });
}

Loop where_loop(const Site& site) {
  return for_common_type(site.output(0).dtype,
                         []<class T>(T) -> Loop { return loop<Select, T, Flag, T, T>; });
}

Loop is_nan_loop(const Site& site) {
  return site.input(0).dtype == DType::kFloat32 ? loop<IsNaN, Flag, float> : nullptr;
}

template <class Compare>
Loop comparison_loop(const Site& site) {
  return for_common_type(site.input(0).dtype,
                         []<class T>(T) -> Loop { return loop<Compare, Flag, T, T>; });
}

template <class Function, class... In>
Loop logic_loop(const Site& /*site*/) {
  return loop<Function, Flag, In...>;
}

// Unsigned, so that overflow wraps.
template <class Function>
Loop integer_loop(const Site& site) {
  if (site.input(0).dtype == DType::kInt64) return loop<Function, uint64_t, uint64_t, uint64_t>;
  if (site.input(0).dtype == DType::kInt32) return loop<Function, uint32_t, uint32_t, uint32_t>;
  return nullptr;
}

template <class Function>
Loop signed_loop(const Site& site) {
  if (site.node.inputs.size() != 2) return nullptr;
  if (site.input(0).dtype == DType::kInt64) return loop<Function, int64_t, int64_t, int64_t>;
  if (site.input(0).dtype == DType::kInt32) return loop<Function, int32_t, int32_t, int32_t>;
  return nullptr;
}

// A loop may neither throw nor trap, so the divisors must be known to be positive.
template <class Function>
Loop division_loop(const Site& site) {
  const Loop divide = signed_loop<Function>(site);
  const auto is_positive = [](int64_t divisor) { return divisor > 0; };
  return divide && site.constant(1) && std::ranges::all_of(to_ints(*site.constant(1)), is_positive)
             ? divide
             : nullptr;
}

Loop mod_loop(const Site& site) {
  using Floored = decltype([](auto a, auto b) { return a % b < 0 ? a % b + b : a % b; });
  return site.attributes().get<int64_t>("fmod", 0) ? division_loop<std::modulus<>>(site)
                                                   : division_loop<Floored>(site);
}

template <float (*kFunction)(float)>
struct Call {
  float operator()(float x) const { return kFunction(x); }
};

template <float (*kFunction)(float)>
Loop float_loop(const Site& site) {
  return site.input(0).dtype == DType::kFloat32 ? loop<Call<kFunction>, float, float> : nullptr;
}

float sign(float x) { return x > 0 ? 1 : x < 0 ? -1 : x; }

Loop power_loop(const Site& site) {
  using Power = decltype([](float base, float exponent) { return std::pow(base, exponent); });
  const bool floats =
      site.input(0).dtype == DType::kFloat32 && site.input(1).dtype == DType::kFloat32;
  return floats ? loop<Power, float, float, float> : nullptr;
}

struct Least {
  template <class T>
  T operator()(T a, T b) const {
    return std::min(a, b);
  }
};

struct Greatest {
  template <class T>
  T operator()(T a, T b) const {
    return std::max(a, b);
  }
};

constexpr std::pair<std::string_view, Loop (*)(const Site&)> kLoops[] = {
    {"Cast", cast_loop},
    {"Where", where_loop},
    {"IsNaN", is_nan_loop},
    {"Equal", comparison_loop<std::equal_to<>>},
    {"Less", comparison_loop<std::less<>>},
    {"LessOrEqual", comparison_loop<std::less_equal<>>},
    {"Greater", comparison_loop<std::greater<>>},
    {"GreaterOrEqual", comparison_loop<std::greater_equal<>>},
    {"Not", logic_loop<std::logical_not<>, Flag>},
    {"And", logic_loop<std::bit_and<>, Flag, Flag>},
    {"Or", logic_loop<std::bit_or<>, Flag, Flag>},
    {"Xor", logic_loop<std::bit_xor<>, Flag, Flag>},
    {"Add", integer_loop<std::plus<>>},
    {"Sub", integer_loop<std::minus<>>},
    {"Mul", integer_loop<std::multiplies<>>},
    {"Div", division_loop<std::divides<>>},
    {"Mod", mod_loop},
    {"Min", signed_loop<Least>},
    {"Max", signed_loop<Greatest>},
    {"Pow", power_loop},
    {"Sign", float_loop<sign>},
    {"Tan", float_loop<::tanf>},
    {"Asin", float_loop<::asinf>},
    {"Acos", float_loop<::acosf>},
    {"Sinh", float_loop<::sinhf>},
    {"Cosh", float_loop<::coshf>},
    {"Expm1", float_loop<::expm1f>},
    {"Log1p", float_loop<::log1pf>},
};

Loop loop_of(const Site& site) {
  const auto choose = look_up(kLoops, site.node.op);
  return choose ? (*choose)(site) : nullptr;
}

class TypedStep {
 public:
  explicit TypedStep(const KernelJob& job)
      : loop_(loop_of(job.site)),
        selects_(job.op() == "Where"),
        nest_(Nest::broadcasting(job.workload)),
        team_(job.team(2 * nest_.size())) {
    sizes_[0] = static_cast<int64_t>(size_of(job.output().dtype));
    for (size_t i = 0; i < job.workload.inputs.size(); ++i) {
      sizes_[i + 1] = static_cast<int64_t>(size_of(job.input(i).dtype));
    }
  }

  void operator()(const Buffers& buffers) const {
    parallel_for(team_.tasks, team_.threads, [&](int64_t task, int) {
      nest_.for_each_block(team_.tasks, task, [&](const Nest::Block& block) {
        for (int64_t row = 0; row < block.rows; ++row) run_row(buffers, block, row);
      });
    });
  }

 private:
  // An input with one value for the whole row is spelled out, this many elements at a time.
  static constexpr int64_t kPiece = 256;

  void run_row(const Buffers& buffers, const Nest::Block& block, int64_t row) const {
    const auto offset = [&](size_t tensor, int64_t column) {
      return sizes_[tensor] * (block.start[tensor] + row * nest_.rows().strides[tensor] +
                               column * nest_.columns().strides[tensor]);
    };
    // Where one element of the mask decides a whole row, the row is only copied.
    if (selects_ && nest_.columns().strides[1] == 0) {
      const size_t chosen = read(buffers.input<Flag>(0)[offset(1, 0)]) ? 1 : 2;
      const std::byte* from = buffers.input<std::byte>(chosen) + offset(chosen + 1, 0);
      std::byte* to = buffers.output<std::byte>() + offset(0, 0);
      if (nest_.columns().strides[chosen + 1] == 0) {
        return fill_elements(from, sizes_[0], to, block.columns);
      }
      std::memcpy(to, from, block.columns * sizes_[0]);
      return;
    }
    alignas(uint64_t) std::byte repeats[kMaxInputs][kPiece * sizeof(uint64_t)];
    for (int64_t column = 0; column < block.columns; column += kPiece) {
      const int64_t count = std::min(kPiece, block.columns - column);
      Inputs inputs = {};
      for (size_t i = 0; i < buffers.inputs.size(); ++i) {
        const std::byte* from = buffers.input<std::byte>(i) + offset(i + 1, column);
        const bool repeated = nest_.columns().strides[i + 1] == 0;
        if (repeated && column == 0) fill_elements(from, sizes_[i + 1], repeats[i], count);
        inputs[i] = repeated ? repeats[i] : from;
      }
      loop_(inputs, buffers.output<std::byte>() + offset(0, column), count);
    }
  }

  Loop loop_;
  bool selects_;
  Nest nest_;
  Team team_;
  Nest::Offsets sizes_ = {};  // Of an element of each tensor.
};

bool fits_typed(const Site& site) { return loop_of(site) != nullptr; }
Step plan_typed(const KernelJob& job) { return {TypedStep(job)}; }

}  // namespace

const Tactic kTyped = plain_tactic<fits_typed, plan_typed>("typed");

}  // namespace burnish
