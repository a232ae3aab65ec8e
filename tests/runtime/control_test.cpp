// If, Loop and sequences: the types that hold across them, and sessions against the reference.
#include <gmock/gmock.h>

#include <string>

#include "base/format.h"
#include "ir/elements.h"
#include "ir/text.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "runtime/offline_model.h"
#include "runtime/session.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/graphs.h"
#include "support/tensors.h"

namespace burnish::testing {
namespace {

using ::testing::HasSubstr;

Graph control_graph(std::string_view nodes) {
  return typed_graph(cat(R"(
      input x: float32[batch,4]  input n: int64[]  input flag: bool[]
      const yes: bool[] = [1]
      {} output y)",
                         nodes));
}

std::vector<Tensor> inputs_of(int64_t batch, int64_t count, bool flag) {
  return {Random(batch).floats({batch, 4}), Tensor::of<int64_t>({}, {count}),
          Tensor::of<bool>({}, {flag})};
}

constexpr std::string_view kRecurrence = R"(
    last, y = Loop(n, yes, x) {carried=1}
    body {
      input i  input go  input h
      const w: float32[4,4]
      p = MatMul(h, w)  next = Tanh(p)
      output go  output next  output h
    })";

struct Example {
  std::string_view nodes;
  std::string_view expected;  // The output's type, or a part of the error.
};

constexpr Example kExamples[] = {
    {kRecurrence, "float32[?,batch,4]"},
    // A carried value that grows, and one that takes on its shape an iteration later.
    {R"(grown, y = Loop(n, flag, x, x, x) {carried=2}
        body {
          input i  input go  input a  input b  input x
          more = Concat(a, x) {axis=1}
          output go  output more  output a
        })",
     "float32[batch,?]"},
    // Swapping, which goes wrong if a result is written over an input.
    {R"(m = Neg(x)
        y, other = Loop(n, yes, x, m) {carried=2}
        body {
          input i  input go  input a  input b
          s = Sub(a, b)
          output go  output s  output a
        })",
     "float32[batch,4]"},
    // A rank that grows, and with it a branch that only the first iteration cannot take.
    {R"(y = Loop(n, yes, x) {carried=1}
        body {
          input i  input go  input v
          const zero: int64[] = [0]
          later = Greater(i, zero)
          r = If(later, v)
          body { input c  input v  const a: int64[1] = [2]  r = ReduceSum(v, a)  output r }
          body { input c  input v  const a: int64[1] = [0]  r = Unsqueeze(v, a)  output r }
          output go  output r
        })",
     "float32[...]"},
    {R"(y = If(flag, x)
        body { input c  input x  const w: float32[2]  output w }
        body { input c  input x  output x })",
     "float32[...]"},
    {R"(e = SequenceEmpty()
        first = SequenceInsert(e, x)
        all = Loop(n, yes, first) {carried=1}
        body {
          input i  input go  input s
          last = SequenceAt(s, i)  more = Concat(last, last) {axis=1}
          longer = SequenceInsert(s, more)  same = Identity(longer)
          output go  output same
        }
        y = ConcatFromSequence(all) {axis=1})",
     "float32[batch,?]"},
};

TEST(Control, RunsAsTheReferenceDoesAfterTextAndFile) {
  const TemporaryFolder folder;
  for (const auto& [nodes, type] : kExamples) {
    SCOPED_TRACE(nodes);
    const Graph graph = control_graph(nodes);
    EXPECT_EQ(to_string(graph[graph.outputs[0].value].type), type);
    Graph reread = parse_graph(to_text(graph));
    infer_types(reread);
    write_offline_model(folder.path("model"), reread, {});
    const Graph loaded = read_offline_model(folder.path("model")).graph;
    EXPECT_EQ(to_text(loaded), to_text(graph));

    Session session(std::make_shared<Program>(loaded, Schedule(), 2));
    for (int run = 0; run < 24; ++run) {
      const std::vector<Tensor> inputs = inputs_of(run % 3, run % 4, run < 12);
      const Tensor got = session.run(inputs)[0];
      EXPECT_TRUE(is_close(got, evaluate_graph(graph, inputs)[0])) << "run " << run;
      EXPECT_NE(got.data(), inputs[0].data());
    }
  }
}

TEST(Control, RunsBodiesOnKernelsThatTheProgramNumbers) {
  Session session(std::make_shared<Program>(control_graph(kRecurrence), Schedule(), 1));
  int products = 0;
  for (const StepRecord& record : session.trace(inputs_of(2, 3, true))) {
    if (session.program().site(record.node).node.op != "cpu.Dense") continue;
    EXPECT_EQ(record.tactic, session.program().binding(record.node).tactic->name);
    ++products;
  }
  EXPECT_EQ(products, 3);
  EXPECT_EQ(session.run(inputs_of(5, 0, true))[0].shape(), (Shape{0, 5, 4}));
}

TEST(Control, FailsOnAnInvalidBranchOnlyWhenItIsTaken) {
  // The first can never run, and the second only for a batch of one.
  for (const int axis : {1, 0}) {
    const std::string squeeze = cat("const a: int64[1] = [{}]  r = Squeeze(x, a)", axis);
    const Graph graph = control_graph("y = If(flag, x) body { input c  input x " + squeeze +
                                      " output r } body { input c  input x  output x }");
    Session session(std::make_shared<Program>(graph, Schedule(), 1));
    EXPECT_THAT(error_of([&] { session.run(inputs_of(2, 0, true)); }),
                HasSubstr("If 'y': Squeeze 'r': axis"));
    EXPECT_EQ(session.run(inputs_of(2, 0, false))[0].shape(), (Shape{2, 4}));
  }
}

TEST(Control, RefusesWhatCannotWork) {
  constexpr Example kMistakes[] = {
      {"y = If(flag)", "at least 2 bodies"},
      {"y = If(n) body { input c output c } body { input c output c }", "a single bool"},
      {"y = If(flag, x) body { input c input x output c } body { input c input x output x }",
       "cannot be both"},
      {"y = Loop(n, yes, x) {carried=2} body { input i input go input x output go output x }",
       "cannot hold 2"},
      {"y = Loop(n, yes, x) {carried=1} body { input i input go input x output go }", "too few"},
      {"const all: int64[] = [9223372036854775807] y = Loop(all, yes) {carried=0} "
       "body { input i input go output go output i }",
       "never end"},
      {"y = Loop(n, yes) {carried=0} body { input i input go const one: int64[] = [1] "
       "r = Range(i, one, one) output go output r }",
       "cannot be stacked"},
      {"s = SequenceConstruct(x) y = Relu(s)", "is a sequence"},
      {"y = SequenceLength(x)", "must be a sequence"},
      {"s = SequenceConstruct(x) y = SequenceAt(s, n)", "position 2 is outside"},
      {"s = SequenceEmpty() t = SequenceErase(s) y = SequenceLength(t)", "outside"},
      {"s = SequenceEmpty() y = ConcatFromSequence(s) {axis=0}", "is empty"},
      {"const l: int64[2] = [1,2] s = SplitToSequence(x, l) y = SequenceLength(s)", "add up to 2"},
  };
  for (const Example& mistake : kMistakes) {
    const auto run = [&] {
      Session(std::make_shared<Program>(control_graph(mistake.nodes), Schedule(), 1))
          .run(inputs_of(2, 2, true));
    };
    EXPECT_THAT(error_of(run), HasSubstr(mistake.expected)) << mistake.nodes;
  }
}

// Each loop's shape changes, so inference would never end if every level tried twice.
TEST(Control, NestsUpToItsLimit) {
  const auto nested = [](int depth) {
    std::string nodes = "y = Concat(x, x) {axis=1}";
    for (int level = 0; level < depth; ++level) {
      nodes =
          "const one: int64[] = [1]  y = Loop(one, flag, x) {carried=1} "
          "body { input i  input flag  input x " +
          nodes + " output flag  output y }";
    }
    return control_graph(nodes);
  };
  const TemporaryFolder folder;
  write_offline_model(folder.path("model"), nested(kMaxNesting), {});
  Session session(
      std::make_shared<Program>(read_offline_model(folder.path("model")).graph, Schedule(), 1));
  EXPECT_EQ(session.run(inputs_of(1, 0, true))[0].shape(), (Shape{1, 8}));
  EXPECT_THAT(error_of([&] { nested(kMaxNesting + 1); }), HasSubstr("nested more than"));
}

TEST(Regions, KeepApartWhatFollowsFromDifferentSizes) {
  const Graph graph = typed_graph(R"(
    input x: float32[9]
    input y: float32[9]
    a = NonZero(x)
    b = NonZero(y)
    p = Neg(a)
    q = Add(p, a)
    r = Neg(b)
    output q
    output r)");
  std::vector<int64_t> sizes;
  for (const Region& region : partition(graph).regions) sizes.push_back(region.nodes.size());
  EXPECT_EQ(sizes, (std::vector<int64_t>{1, 1, 2, 1}));
}

}  // namespace
}  // namespace burnish::testing
