// Single operators and short programs, against types and values worked out from the ONNX standard.
#include <gmock/gmock.h>

#include <algorithm>
#include <string>

#include "base/error.h"
#include "ir/elements.h"
#include "ir/text.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/op.h"

namespace burnish {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct Case {
  const char* program;
  const char* expected;
};

// In a program, <1,2> is an int64 vector, <<1>> is an int64 scalar and ; ends a line. The result
// is `y`.
Graph parse_program(std::string text, std::string program) {
  std::ranges::replace(program, ';', '\n');
  for (size_t open = 0; (open = program.find('<')) != std::string::npos;) {
    const bool scalar = program[open + 1] == '<';
    const size_t brackets = scalar ? 2 : 1;
    const size_t close = program.find('>', open);
    const std::string numbers = program.substr(open + brackets, close - open - brackets);
    const auto count = numbers.empty() ? 0 : std::ranges::count(numbers, ',') + 1;
    const std::string name = cat("literal{}", text.size());
    text += cat("const {}: int64[{}] = [{}]\n", name, scalar ? "" : cat("{}", count), numbers);
    program.replace(open, close + brackets - open, name);
  }
  return parse_graph(text + program + "\noutput y\n");
}

constexpr const char* kInputs = R"(
input x: float32[n,m,12]
input image: float32[n,4,h,w]
input small: float32[2,4,5,5]
input flat: float32[k]
input any: float32[...]
input ids: int64[n,m]
input list: int64[2]
const filter: float32[6,2,3,3]
const matrix: float32[12,7]
const table: float32[512,12]
const row: float32[12]
const half: float32[] = [0.5]
const two: float32[] = [2.0]
sizes = Shape(x)
N = Shape(x) {end=1}
M = Shape(x) {start=1, end=-1}
)";

std::string infer(const char* program) {
  Graph graph = parse_program(kInputs, program);
  infer_types(graph);
  const Type& type = graph[graph.outputs[0].value].type;
  return type.contents ? cat("{} = {}", type, *type.contents) : to_string(type);
}

TEST(ShapeRules, GiveSymbolicSizes) {
  const Case cases[] = {
      {"y = Add(x, row)", "float32[n,m,12]"},
      {"y = Add(x, any)", "float32[...]"},
      {"y = Less(x, half)", "bool[n,m,12]"},
      {"y = Reshape(x, <0,0,3,-1>)", "float32[n,m,3,4]"},
      {"y = Reshape(x, <-1,4>)", "float32[3*m*n,4]"},
      {"s = Concat(M, N, <-1,4>) {axis=0}; y = Reshape(x, s)", "float32[m,n,3,4]"},
      // At run time k might be a 0 that stands for n.
      {"K = Shape(flat); s = Concat(K, <12>) {axis=0}; y = Reshape(x, s)", "float32[?,12]"},
      {"K = Shape(flat); s = Concat(K, <12>) {axis=0}; y = Reshape(x, s) {allowzero=1}",
       "float32[k,12]"},
      {"y = Reshape(any, <0,3,-1>)", "float32[?,3,?]"},
      {"y = Reshape(x, list)", "float32[?,?]"},
      {"y = Flatten(x) {axis=-1}", "float32[m*n,12]"},
      {"y = Squeeze(x)", "float32[...]"},
      {"y = Unsqueeze(x, <-1,0>)", "float32[1,n,m,12,1]"},
      {"y = Transpose(x)", "float32[12,m,n]"},
      {"y = Transpose(any) {perm=[0,2,1]}", "float32[?,?,?]"},
      {"y = Concat(x, x, any) {axis=1}", "float32[n,?+2*m,12]"},
      {"_, y = Split(x, <5,7>) {axis=2}", "float32[n,m,7]"},
      {"_, _, y = Split(small) {axis=2, num_outputs=3}", "float32[2,4,1,5]"},
      {"y = Slice(table, <0>, M)", "float32[min(m,512),12]"},
      {"positions = Slice(table, <0>, M); y = Add(positions, x)", "float32[n,m,12]"},
      {"y = Slice(x, <0>, <9223372036854775807>, <1>)", "float32[n,m,12]"},
      {"y = Slice(x, <-1>, <-9223372036854775807>, <1>, <-1>)", "float32[n,m,12]"},
      {"y = Slice(x, <1>, <9223372036854775807>, <1>)", "float32[n,max(m-1,0),12]"},
      {"last = Slice(x, <-1>, <9223372036854775807>, <1>); y = Div(x, last)", "float32[n,m,12]"},
      {"y = Slice(x, list, list, <0,1>)", "float32[?,?,12]"},
      {"y = Gather(table, ids)", "float32[n,m,12]"},
      {"i = Unsqueeze(ids, <2>); y = GatherND(x, i) {batch_dims=1}", "float32[n,m,12]"},
      {"y = Expand(row, sizes)", "float32[n,m,12]"},
      {"y = Tile(x, <2,1,3>)", "float32[2*n,m,36]"},
      {"y = Pad(image, <1,-2,3,0>, _, <-1,2>)", "float32[n,4,h-2,w+4]"},
      {"y = ConstantOfShape(sizes)", "float32[n,m,12]"},
      {"end = Squeeze(M); y = Range(<<0>>, end, <<1>>)", "int64[m]"},
      {"y = Range(half, two, half)", "float32[3]"},
      {"y = Conv(image, filter) {group=2, pads=[1,0,1,0]}", "float32[n,6,h,w-2]"},
      {"const k: float32[4,3,4,4]; y = ConvTranspose(image, k) {strides=[2,2], pads=[1,1,1,0], "
       "group=2}",
       "float32[n,6,2*h,2*w+1]"},
      {"const s: float32[2] = [2,0.5]; y = Resize(image, _, s) {axes=[2,3]}",
       "float32[n,4,2*h,div(w,2)]"},
      {"y = Resize(image, _, _, M) {axes=[-1]}", "float32[n,4,h,m]"},
      {"const w: float32[1,8,12]; const r: float32[1,8,2]; y = LSTM(x, w, r)", "float32[n,1,m,2]"},
      {"y = Col2Im(x, <3,4>, <1,1>)", "float32[n,m,3,4]"},
      {"_, y = MaxPool(image) {kernel_shape=[1,2]}", "int64[n,4,h,w-1]"},
      {"y = QuantizeLinear(x, row) {axis=2}", "uint8[n,m,12]"},
      {"y = Conv(any, filter) {group=2}", "float32[?,6,?-2,?-2]"},
      {R"(y = Conv(image, filter) {group=2, auto_pad="SAME_LOWER", strides=[1,2]})",
       "float32[n,6,h,div(w+1,2)]"},
      {"y = MaxPool(small) {kernel_shape=[2,2], strides=[2,2], ceil_mode=1}", "float32[2,4,3,3]"},
      // No window starts in the padding, and one may be larger than the input.
      {"y = MaxPool(small) {kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1}",
       "float32[2,4,3,3]"},
      {"y = AveragePool(small) {kernel_shape=[9,9], strides=[9,9], ceil_mode=1}",
       "float32[2,4,1,1]"},
      {"y = GlobalAveragePool(image)", "float32[n,4,1,1]"},
      {"y = MatMul(x, matrix)", "float32[n,m,7]"},
      {"y = MatMul(row, matrix)", "float32[7]"},
      {"y = Gemm(matrix, table) {transA=1, transB=1}", "float32[7,512]"},
      {"y = ReduceMean(x, <-1,0>) {keepdims=0}", "float32[m]"},
      {"y = ReduceSum(x, <>) {noop_with_empty_axes=1}", "float32[n,m,12]"},
      {"_, y = TopK(x, N) {axis=1}", "int64[n,n,12]"},
      {"y = NonZero(x)", "int64[3,?]"},
      {"_, _, y = Unique(x)", "int64[12*m*n]"},
      {"y = Det(small)", "float32[2,4]"},
      {"s = Unsqueeze(x, <3>); y = DFT(s) {onesided=1}", "float32[n,m,7,2]"},
      {R"(_, y = LinearAttention(x, x, x) {q_num_heads=3, kv_num_heads=3, update_rule="linear"})",
       "float32[n,3,4,4]"},
      {"y = ArgMax(x) {axis=1}", "int64[n,1,12]"},
      {"_, y = LayerNormalization(x, row)", "float32[n,m,1]"},
      {"y = ScaledAttention(x, x, x, half) {scale=1.0}", "float32[n,m,12]"},
  };
  for (const Case& c : cases) EXPECT_EQ(infer(c.program), c.expected) << c.program;
}

TEST(ShapeRules, FollowContentsOnlyWhereTheyAreSure) {
  const Case cases[] = {
      {"y = Size(x)", "int64[] = [12*m*n]"},
      {"y = ReduceProd(sizes)", "int64[1] = [12*m*n]"},
      {"y = Gather(sizes, <<-2>>)", "int64[] = [m]"},
      {"y = Slice(sizes, <-1>, <-9>, <0>, <-2>)", "int64[2] = [12,n]"},
      {"y = Cast(sizes) {to=6}", "int32[3] = [n,m,12]"},
      {"y = Cast(<4294967296>) {to=6}", "int32[1]"},
      {"y = Cast(sizes) {to=1}", "float32[3]"},
      {"y = Cast(N) {to=9}", "bool[1]"},
      {"y = Unsqueeze(sizes, <0>)", "int64[1,3]"},
      {"y = Abs(<-3>)", "int64[1]"},
      {"y = Neg(sizes)", "int64[3] = [-n,-m,-12]"},
      {"y = Div(sizes, <5>)", "int64[3] = [div(n,5),div(m,5),2]"},
      {"y = Div(<-7>, <2>)", "int64[1] = [-3]"},
      {"a = Neg(N); y = Div(a, <2>)", "int64[1]"},
      {"a = Neg(N); y = Min(a, <-2>)", "int64[1]"},
      {"y = Add(N, <9223372036854775807>)", "int64[1]"},
      {"y = Equal(N, M)", "bool[1]"},
      {"y = GreaterOrEqual(sizes, <0>)", "bool[3] = [1,1,1]"},
      {"y = Greater(N, <0>)", "bool[1]"},
      {"y = Expand(N, <3>)", "int64[3] = [n,n,n]"},
      {"y = Expand(N, <33>)", "int64[33]"},
      // How PyTorch spells x.expand(n, -1, m).
      {"s = Concat(N, <-1>, M) {axis=0}; ones = Expand(<1>, <3>); minus = Mul(ones, <<-1>>);"
       "open = Equal(s, minus); y = Where(open, ones, s)",
       "int64[3] = [n,1,m]"},
  };
  for (const Case& c : cases) EXPECT_EQ(infer(c.program), c.expected) << c.program;
}

TEST(ShapeRules, RefuseWhatKernelsCouldNotSurvive) {
  const Case cases[] = {
      {"y = Frobnicate(x)", "Frobnicate is not supported"},
      {"y = Add(x)", "at least 2 inputs"},
      {"y = ConvTranspose(image, filter)", "the channels of the input and of the weights differ"},
      {"const few: float32[5]; y = BatchNormalization(x, row, few, row, row)", "the shape [12]"},
      {"const few: float32[5]; y = InstanceNormalization(x, row, few)", "the shape [12]"},
      {"y = Resize(image)", "either scales or sizes"},
      {R"(y = Resize(flat, _, _, <2>) {mode="area"})", "expected one of: nearest, linear, cubic"},
      {"const w: float32[1,8,12]; const r: float32[1,8,2]; y = GRU(x, w, r)",
       "expected float32[1,6,12]"},
      {"y = QuantizeLinear(small, row)", "expected float32[4]"},
      {"const g: float32[4]; y = GroupNormalization(image, g, g) {num_groups=3}",
       "do not divide into 3 groups"},
      {"y = Add(x, _)", "input 1 is required"},
      {"y = Concat(x, _) {axis=0}", "input 1 is required"},
      {"y, z = Relu(x)", "at most 1 outputs"},
      {"y = Add(x, ids)", "expected float32 like input 0"},
      {"y = Add(x, matrix)", "do not broadcast"},
      {"y = Sqrt(ids)", "expected floats"},
      {"y = Clip(x, row)", "a single float32"},
      {"y = Cast(x) {to=8}", "element type 8"},
      {R"(y = Gelu(x) {approximate="fast"})", "expected none or tanh"},
      {"on = Equal(<<1>>, <<1>>); y = Dropout(x, half, on)", "for inference"},
      {"y = Reshape(small, <3,-1>)", "cannot be reshaped"},
      {"y = Reshape(x, <-1,-1>)", "more than one -1"},
      {"y = Reshape(small, <0,-1>) {allowzero=1}", "could be any size"},
      {"y = Reshape(small, <4294967296,4294967296>)", "too many elements"},
      {"y = Tile(row, <4611686018427387904>)", "too many elements"},
      {"y = Squeeze(x, <2>)", "not of size 1"},
      {"y = Unsqueeze(x, <0,1,2,3,4,5,6,7,8,9,10,11,12,13>)", "rank 17"},
      {"y = Unsqueeze(x, <1,-4>)", "named twice"},
      {"y = Transpose(x) {perm=[1,0]}", "does not order"},
      {"y = Concat(matrix, table) {axis=0}", "differ: 7 and 12"},
      {"y, z = Split(row, <13,-1>)", "negative size"},
      {"y, z = Split(row, <9223372036854775807,9223372036854775807>)", "do not add up"},
      {"y = Slice(x, <0>, <1>, <0>, <0>)", "step is zero"},
      {"y = Slice(x, <0,0>, <1>)", "differ in length"},
      {"y = Gather(sizes, <3>)", "index 3 is out of range"},
      {"y = Gather(x, row)", "int32 or int64"},
      {"y = Expand(flat, <-1>)", "negative size"},
      {"y = Pad(row, <-13,5>)", "cut more than"},
      {R"(y = Pad(row, <-12,5>) {mode="edge"})", "empty axis"},
      {"y = Range(<<0>>, <<5>>, <<0>>)", "delta is zero"},
      {"y = Range(<<-9223372036854775807>>, <<9223372036854775807>>, <<1>>)", "too many elements"},
      {"y = Conv(image, filter)", "has 4 channels"},
      {"y = Conv(image, filter) {group=0}", "group is 0"},
      {"y = Conv(image, filter, row) {group=2}", "expected the shape [6]"},
      {"y = Conv(image, filter) {group=2, kernel_shape=[1,1]}", "the weights have [3,3]"},
      {"y = Conv(image, filter) {group=2, strides=[0,1]}", "strides [0,1] must lie"},
      {"y = Conv(image, filter) {group=2, dilations=[1,4611686018427387904]}", "must lie"},
      {"y = Conv(small, filter) {group=2, dilations=[3,3]}", "does not fit"},
      {"y = MaxPool(small) {kernel_shape=[2,2], pads=[2,0,0,0]}", "smaller than the window"},
      {"y = MaxPool(small) {kernel_shape=[2]}", "expected rank 3"},
      {"y = TopK(x, <13>)", "only 12 elements"},
      {"y = ScatterElements(matrix, ids, row)", "the updates are"},
      {"y = Det(matrix)", "rows and columns differ"},
      {"y = BitCast(x) {to=7}", "differ in width"},
      {"y = MatMul(x, table)", "cannot be multiplied"},
      {"y = Gemm(table, matrix, row)", "does not broadcast to [512,7]"},
      {"y = Softmax(x) {axis=3}", "axis 3 is out of range"},
      {"y = BatchNormalization(image, row, row, row, row)", "expected the shape [4]"},
      {"y = ScaledAttention(table, table, table, row) {scale=1.0}", "does not broadcast"},
  };
  for (const Case& c : cases) {
    EXPECT_THAT([&] { infer(c.program); }, ThrowsMessage<Error>(HasSubstr(c.expected)))
        << c.program;
  }
}

std::string compute(const char* program) {
  const Graph graph = parse_program("", program);
  const Tensor y = evaluate_graph(graph, {})[0];
  return is_float(y.dtype()) ? cat("{}", to_doubles(y)) : cat("{}", to_ints(y));
}

TEST(Evaluation, HandlesTheEdges) {
  const Case cases[] = {
      {"y = Add(<9223372036854775807>, <1>)", "[-9223372036854775808]"},
      {"low = Sub(<-9223372036854775807>, <1>); y = Div(low, <-1,2>)",
       "[-9223372036854775808,-4611686018427387904]"},
      {"a = Cast(<200>) {to=2}; y = Add(a, a)", "[144]"},
      {"a = Cast(<-1>) {to=13}; b = Cast(<1>) {to=13}; y = Greater(a, b)", "[1]"},
      {"y = Mod(<7,-7,7,-7>, <3,3,-3,-3>)", "[1,2,-2,-1]"},
      {"y = Mod(<7,-7,7,-7>, <3,3,-3,-3>) {fmod=1}", "[1,-1,1,-1]"},
      {"y = Pow(<3,-1,2,0>, <39,-3,-1,0>)", "[4052555153018976267,-1,0,1]"},
      {"const a: float32[4] = [0.5,1.5,2.5,-3.5]; y = Round(a)", "[0,2,2,-4]"},
      {"const a: float32[2] = [-1.0,4.0]; r = Sqrt(a); m = Max(a, r, a); y = IsNaN(m)", "[1,0]"},
      {"y = Clip(<0,5,9>, <<7>>, <<3>>)", "[3,3,3]"},
      {"y = Slice(<0,1,2,3,4>, <9>, <-9>, <0>, <-2>)", "[4,2,0]"},
      {"y = Slice(<0,1,2>, <1>, <3>, <0>, <9223372036854775807>)", "[1]"},
      {R"(y = Pad(<1,2,3>, <5,1>) {mode="reflect"})", "[2,1,2,3,2,1,2,3,2]"},
      {R"(y = Pad(<1,2,3,4>, <-1,4>) {mode="wrap"})", "[2,3,4,2,3,4,2]"},
      {"y = Pad(<>, <1,1>, <<7>>)", "[7,7]"},
      {"a = Reshape(<1,2,3,4>, <2,2>); y = Tile(a, <1,2>)", "[1,2,1,2,3,4,3,4]"},
      {"a = Reshape(<1,2,3,4,5,6>, <2,3>); y = Trilu(a, <<1>>)", "[0,2,3,0,0,6]"},
      {"y = CumSum(<1,2,3>, <<0>>) {exclusive=1, reverse=1}", "[5,3,0]"},
      {"y = Range(<<10>>, <<3>>, <<-3>>)", "[10,7,4]"},
      {R"(y = BitShift(<1,-8,1>, <63,64,-1>) {direction="LEFT"})", "[-9223372036854775808,0,0]"},
      {R"(y = ScatterND(<1,2>, <-1>, <<5>>) {reduction="mul"})", "[1,10]"},
      {"_, y = TopK(<1,3,3,2>, <3>)", "[1,2,3]"},
      {"y = ArgMin(<2,1,1>) {select_last_index=1}", "[2]"},
      {"a = Cast(<>) {to=3}; y = ReduceMax(a)", "[-128]"},
      {"a = Cast(<0,0>) {to=9}; y = ReduceMax(a)", "[0]"},
      {"y = MatMul(<>, <>)", "[0]"},
      {"const a: float32[2] = [1e30,-1e30]; y = Softmax(a)", "[1,0]"},
      // Steps of 2 from -100, of 1 from 0, and a row of zeros.
      {"const a: float32[3,3] = [-100.0,3.2,410.0,0.4,2.5,255.0,0.0,0.0,0.0]; y = RoundToBytes(a)",
       "[-100,4,410,0,2,255,0,0,0]"},
      {"const a: float32[2,2] = [255.0,-510.0,7.4,-7.4]; y = RoundToBytes(a) {axis=0}",
       "[255,-510,7,-8]"},
      // The last window reaches past the padding, and that part does not count.
      {"const a: float32[1,1,4] = [3.0,3.0,6.0,6.0]; y = AveragePool(a) "
       "{kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1, count_include_pad=1}",
       "[2,5,3]"},
      {"const a: float32[1,1,3] = [1.0,2.0,3.0]; const w: float32[1,1,2] = [10.0,1.0];"
       R"(y = Conv(a, w) {auto_pad="SAME_LOWER"})",
       "[1,12,23]"},
  };
  for (const Case& c : cases) EXPECT_EQ(compute(c.program), c.expected) << c.program;
}

TEST(Evaluation, NamesTheNodeThatMeetsBadData) {
  const Case cases[] = {
      {"y = Div(<1>, <0>)", "Div 'y': an integer is divided by zero"},
      {"y = Mod(<1>, <0>)", "Mod 'y': an integer is divided by zero"},
      {"y = Gather(<1,2>, <-3>)", "Gather 'y': index -3 is out of range for size 2"},
      {"y = GatherElements(<1,2>, <2>)", "index 2 is out of range"},
      {"y = GatherND(<1,2>, <2>)", "index 2 is out of range"},
  };
  for (const Case& c : cases) {
    EXPECT_THAT([&] { compute(c.program); }, ThrowsMessage<Error>(HasSubstr(c.expected)))
        << c.program;
  }
}

TEST(CountFlops, CountsArithmeticOfKnownSize) {
  Graph graph = parse_program(kInputs,
                              "a = Conv(small, filter) {group=2}; b = Flatten(a);"
                              "c = Relu(b); d = MatMul(x, matrix); y = Gemm(table, matrix)");
  infer_types(graph);
  constexpr int kConvOutputs = 2 * 6 * 3 * 3;
  EXPECT_EQ(count_flops(graph), kConvOutputs * (2 * 18 + 1) + 2 * 512 * 12 * 7);
}

TEST(Registry, FindsEachOperatorUnderItsOwnName) {
  for (const Op* op : all_ops()) EXPECT_EQ(find_op(op->name), op) << op->name;
  EXPECT_EQ(find_op("Ad"), nullptr);
}

}  // namespace
}  // namespace burnish
