// Lowering, plans and sessions together, against the reference evaluation.
#include "runtime/session.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/memory.h"
#include "ir/elements.h"
#include "ir/text.h"
#include "ops/evaluate.h"
#include "random_graphs.h"
#include "runtime/arena.h"
#include "support/errors.h"
#include "support/graphs.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

using Tensors = std::vector<Tensor>;

std::shared_ptr<const Program> compile(std::string_view text) {
  return std::make_shared<Program>(typed_graph(text), Schedule(), 2);
}

::testing::AssertionResult agrees(Session& session, const Tensors& inputs) {
  const Graph& graph = session.program().graph();
  const Tensors want = evaluate_graph(graph, inputs);
  const std::span<const Tensor> got = session.run(inputs);
  for (size_t i = 0; i < want.size(); ++i) {
    const auto overlaps = [&](const Tensor& other) { return other.data() == got[i].data(); };
    if (is_close(got[i], want[i], 1e-4) && std::ranges::none_of(inputs, overlaps) &&
        std::ranges::none_of(got.first(i), overlaps)) {
      continue;
    }
    return ::testing::AssertionFailure()
           << "output " << i << " of\n"
           << to_text(graph) << "is wrong, or shares its memory, when lowered to\n"
           << to_text(session.program().lowered());
  }
  return ::testing::AssertionSuccess();
}

// Inputs for which the graph means something: a window, for one, may not fit an empty axis.
bool is_valid(const Graph& graph, const Tensors& inputs) {
  try {
    evaluate_graph(graph, inputs);
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST(Session, AgreesWithTheReferenceOnRandomGraphs) {
  constexpr int kGraphs = 600;
  int runs = 0;
  int cut_graphs = 0;
  for (int seed = 0; seed < kGraphs; ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = random_graph(seed);
    Schedule schedule;
    if (const size_t step = seed % (2 * std::size(kLoweringSteps)); step % 2) {
      schedule.disabled.emplace(kLoweringSteps[step / 2].name);
    }
    Session session(std::make_shared<Program>(graph, schedule, 1 + seed % 3));
    cut_graphs += session.program().routines()[0].partition.regions.size() > 1 ? 1 : 0;
    Random random(seed);
    for (const int64_t batch : {2, 0, 1, 3, 2}) {
      const Tensors inputs = random.inputs(graph, {{"batch", batch}});
      if (!is_valid(graph, inputs)) continue;
      ASSERT_TRUE(agrees(session, inputs)) << "batch " << batch;
      ++runs;
    }
  }
  EXPECT_GT(runs, 4 * kGraphs);
  EXPECT_GT(cut_graphs, kGraphs / 4);
}

constexpr std::string_view kSessionBlock = R"(
  input x: float32[batch,8,6,6]
  const w: float32[8,8,3,3]
  c = Conv(x, w) {pads=[1,1,1,1]}
  r = Add(c, x)
  y = Tanh(r)
  output y
)";

TEST(Session, PoolsAnInputOfUnknownRank) {
  for (const char* op : {"MaxPool", "AveragePool"}) {
    Session session(
        compile(cat("input x: float32[...] y = {}(x) {{kernel_shape=[2,2]}} output y", op)));
    EXPECT_TRUE(agrees(session, {Random(1).floats({2, 3, 5, 4})}));
    EXPECT_THROW(session.run(Tensors{Random(1).floats({3, 5, 4})}), Error);
  }
}

TEST(Session, TakesAnyByteButZeroForTrue) {
  Session session(compile(R"(
    input flags: bool[4]
    input flag: bool[]
    const count: int64[] = [3]
    const start: float32[] = [1]
    places = NonZero(flags)
    y = Loop(count, flag, start) {carried=1}
    body { input i  input go  input h  next = Add(h, h)  output go  output next }
    output places
    output y)"));
  const uint8_t bytes[] = {96, 0, 2, 255};
  const Tensors inputs = {Tensor(DType::kBool, {4}, bytes), Tensor(DType::kBool, {}, bytes)};
  const std::span<const Tensor> got = session.run(inputs);
  EXPECT_EQ(to_ints(got[0]), (Ints{0, 2, 3}));
  EXPECT_EQ(to_doubles(got[1])[0], 8);
}

TEST(Session, TakesItsOutputsBackAsInputs) {
  // The second step would read what the first wrote, were the output's memory used again.
  Session session(compile("input x: float32[4] y = Neg(x) z = Add(x, x) output y output z"));
  const Tensor start = Tensor::of<float>({4}, {1, 2, 3, 4});
  for (const bool bare : {false, true}) {
    Tensor fed = session.run({&start, 1})[0];
    if (bare) fed = Tensor(fed.dtype(), fed.shape(), fed.data());
    const std::span<const Tensor> got = session.run({&fed, 1});
    EXPECT_TRUE(identical(got[0], start));
    EXPECT_TRUE(identical(got[1], Tensor::of<float>({4}, {-2, -4, -6, -8})));
  }
  const Tensor want = evaluate("Neg", {session.run({&start, 1})[0]});
  EXPECT_TRUE(identical(session.run(session.run({&start, 1}).first(1))[0], want));
}

TEST(Session, LeavesAloneTheOutputsThatACallerKeeps) {
  Session session(compile(kSessionBlock));
  Random random(1);
  const Tensor kept = session.run(random.inputs(session.program().graph()))[0];
  const Tensor copy = kept.clone();
  session.run(random.inputs(session.program().graph()));
  EXPECT_TRUE(identical(kept, copy));
}

TEST(Session, GrowsADecodersCacheInFewBlocks) {
  Session session(compile(
      "input past: float32[2,n] input x: float32[2,1] y = Concat(past, x) {axis=1} output y"));
  Random random(1);
  Tensors inputs = {random.floats({2, 100}, -1, 1), Tensor()};
  std::set<std::weak_ptr<const void>, std::owner_less<>> blocks;
  for (int step = 0; step < 50; ++step) {
    inputs[1] = random.floats({2, 1}, -1, 1);
    const Tensor want = evaluate("Concat", inputs, {{"axis", int64_t{1}}});
    inputs[0] = session.run(inputs)[0];
    ASSERT_TRUE(identical(inputs[0], want));
    blocks.insert(inputs[0].owner());
  }
  EXPECT_LE(blocks.size(), 6);
}

TEST(Session, ComputesWhatFollowsFromShapesOnlyOnce) {
  Session session(compile(R"(
    input x: float32[n,40]
    const row: float32[40]
    s = Shape(x)
    e = Expand(row, s)
    m = Trilu(e)
    y = Add(x, m)
    output y)"));
  // The plan has no room for the largest.
  for (const auto& [rows, steps] : {std::pair{3, 1}, {50, 1}, {30000, 3}}) {
    const Tensors inputs = Random(1).inputs(session.program().graph(), {{"n", rows}});
    EXPECT_TRUE(agrees(session, inputs));
    EXPECT_EQ(session.trace(inputs).size(), steps);
  }
}

TEST(Session, SharesItsProgramWithOtherThreads) {
  const std::shared_ptr<const Program> program = compile(kSessionBlock);
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([=] {
      Session session(program);
      Random random(caller);
      for (int run = 0; run < 20; ++run) {
        EXPECT_TRUE(
            agrees(session, random.inputs(program->graph(), {{"batch", random.between(0, 5)}})));
      }
    });
  }
}

TEST(Program, LeavesADecodersCacheInItsLayout) {
  const auto program = compile(R"(
    input past: float32[1,2,n,4]
    input x: float32[1,h,2,4]
    t = Transpose(x) {perm=[0,2,1,3]}
    present = Concat(past, t) {axis=2}
    output present)");
  EXPECT_EQ(to_text(program->lowered(), {.types = false}).find("Transpose(past)"),
            std::string::npos);
}

TEST(Program, KeepsOnlyThePlansThatWereUsedLast) {
  const auto program = compile("input x: float32[n] y = Relu(x) output y");
  const auto plan = [&](int64_t size) {
    const Tensors slots = {Tensor(), Tensor(DType::kFloat32, {size})};
    return std::weak_ptr(program->plan(program->routines()[0], 0, {size}, slots));
  };
  const std::weak_ptr<const Plan> favourite = plan(0);
  std::vector<std::weak_ptr<const Plan>> others;
  for (int64_t size = 1; size <= 3 * PlanCache::kCapacity; ++size) {
    others.push_back(plan(size));
    plan(0);
  }
  EXPECT_FALSE(favourite.expired());
  EXPECT_EQ(std::ranges::count(others, false, &std::weak_ptr<const Plan>::expired),
            PlanCache::kCapacity - 1);
}

TEST(Arena, KeepsLiveBuffersApartAndReusesTheRest) {
  Random random(1);
  for (int trial = 0; trial < 50; ++trial) {
    ArenaLayout arena;
    std::map<size_t, size_t> live;
    for (int step = 0; step < 200; ++step) {
      if (!live.empty() && random.chance(0.45)) {
        const auto victim = std::next(live.begin(), random.between(0, std::ssize(live) - 1));
        arena.release(victim->first, victim->second);
        live.erase(victim);
        continue;
      }
      const size_t bytes = random.between(1, 1000);
      const size_t offset = arena.allocate(bytes);
      ASSERT_EQ(offset % kAlignment, 0);
      ASSERT_LE(offset + bytes, arena.size());
      for (const auto& [other, length] : live) {
        ASSERT_TRUE(offset + bytes <= other || other + length <= offset);
      }
      live[offset] = bytes;
    }
    for (const auto& [offset, bytes] : live) arena.release(offset, bytes);
    const size_t size = arena.size();
    EXPECT_EQ(arena.allocate(size), 0);
    EXPECT_EQ(arena.size(), size);
  }
}

TEST(Arena, PackedTightlyKeepsLiveBuffersApart) {
  Random random(2);
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<Lifetime> buffers(60);
    for (Lifetime& buffer : buffers) {
      buffer = {.bytes = size_t(random.between(0, 1000)), .first = size_t(random.between(0, 40))};
      buffer.last = buffer.first + random.between(0, 8);
    }
    const size_t size = pack_tightly(buffers);
    for (const Lifetime& a : buffers) {
      ASSERT_EQ(a.offset % kAlignment, 0);
      ASSERT_LE(a.offset + a.bytes, size);
      for (const Lifetime& b : buffers) {
        if (&a == &b || a.last < b.first || b.last < a.first) continue;
        ASSERT_TRUE(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
      }
    }
  }
}

// Taken in order, the third would not fit the hole that the first leaves.
TEST(Arena, PackedTightlyLeavesNoHoleInAGrowingChain) {
  std::vector<Lifetime> chain = {{640, 0, 1}, {64, 1, 2}, {1280, 2, 3}};
  EXPECT_EQ(pack_tightly(chain), 1280 + 64);
}

TEST(Session, AResultThatNoMemoryHoldsIsRefusedBeforeItIsPlanned) {
  Session session(compile(R"(
    input x: float32[1,4096,2]
    y = MaxPool(x) {kernel_shape=[1000000000], pads=[999999999,999999999]}
    output y)"));
  const Tensors inputs = {Tensor(DType::kFloat32, {1, 4096, 2})};
  EXPECT_THAT(error_of([&] { session.run(inputs); }), ::testing::HasSubstr("out of memory"));
}

}  // namespace
}  // namespace burnish::testing
