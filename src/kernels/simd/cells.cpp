#include "kernels/simd/cells.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/cells.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

template <CellFunction kFunction>
void step_cell(const CellStep& shared) {
  const CellStep cell = shared;
  for_each_group<2>(cell.hidden, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
    const auto read = [&](const float* gates, int gate) BURNISH_LAMBDA {
      return load<N>(gates + gate * cell.hidden + at, count);
    };
    const auto sum = [&](int gate) BURNISH_LAMBDA {
      return add(read(cell.from_input, gate), read(cell.from_state, gate));
    };
    if constexpr (kFunction == CellFunction::kRnn) {
      store(tanh(sum(0)), cell.h + at, count);
    } else if constexpr (kFunction == CellFunction::kLstm) {
      const Vecs<N> c =
          add(times_sigmoid(read(cell.c, 0), sum(2)), times_sigmoid(tanh(sum(3)), sum(0)));
      store(c, cell.c + at, count);
      store(times_sigmoid(tanh(c), sum(1)), cell.h + at, count);
    } else if constexpr (kFunction == CellFunction::kGruReset) {
      store(times_sigmoid(read(cell.h, 0), sum(1)), cell.c + at, count);
    } else {
      Vecs<N> kept = read(cell.from_state, 2);
      if constexpr (kFunction == CellFunction::kGruLinearBeforeReset)
        kept = times_sigmoid(kept, sum(1));
      const Vecs<N> candidate = tanh(add(read(cell.from_input, 2), kept));
      store(add(candidate, times_sigmoid(subtract(read(cell.h, 0), candidate), sum(0))),
            cell.h + at, count);
    }
  });
}

CellFn choose_cell(CellFunction function) {
  using enum CellFunction;
  constexpr CellFn kCells[] = {step_cell<kRnn>, step_cell<kLstm>, step_cell<kGruLinearBeforeReset>,
                               step_cell<kGruReset>, step_cell<kGruUpdate>};
  return kCells[static_cast<int>(function)];
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

CellFn cell_fn(Isa isa, CellFunction function) {
  return BURNISH_FOR_ISA(isa, choose_cell)(function);
}

}  // namespace burnish
#endif
