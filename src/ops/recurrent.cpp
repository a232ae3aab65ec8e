#include "ops/recurrent.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "base/text.h"
#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

using enum Recurrence::Input;

struct NamedFunction {
  std::string_view name;
  int parameters = 0;
  GateFunction defaults;
};

constexpr NamedFunction kFunctions[] = {
    {"affine", 2, {[](double x, double a, double b) { return a * x + b; }, 1, 0}},
    {"elu", 1, {[](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, 1}},
    {"hardsigmoid",
     2,
     {[](double x, double a, double b) { return std::clamp(a * x + b, 0.0, 1.0); }, 0.2, 0.5}},
    {"leakyrelu", 1, {[](double x, double a, double) { return x < 0 ? a * x : x; }, 0.01}},
    {"relu", 0, {[](double x, double, double) { return greatest(x, 0.0); }}},
    {"scaledtanh", 2, {[](double x, double a, double b) { return a * std::tanh(b * x); }, 1, 1}},
    {"sigmoid", 0, {[](double x, double, double) { return 1 / (1 + std::exp(-x)); }}},
    {"softplus", 0, {[](double x, double, double) {
       return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
     }}},
    {"softsign", 0, {[](double x, double, double) { return x / (1 + std::abs(x)); }}},
    {"tanh", 0, {[](double x, double, double) { return std::tanh(x); }}},
    {"thresholdedrelu", 1, {[](double x, double a, double) { return x > a ? x : 0; }, 1}},
};

// Each function takes as many of the alphas and betas as it has a use for.
std::vector<GateFunction> read_functions(std::string names, const Attributes& attributes) {
  names = lowercase(names);
  const auto alphas = attributes.get<std::vector<float>>("activation_alpha", {});
  const auto betas = attributes.get<std::vector<float>>("activation_beta", {});
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<GateFunction> functions;
  for (size_t begin = 0, end = 0; begin < names.size(); begin = end + 1) {
    end = std::min(names.find(' ', begin), names.size());
    const std::string name = names.substr(begin, end - begin);
    const auto* found = std::ranges::find(kFunctions, name, &NamedFunction::name);
    if (found == std::end(kFunctions)) fail("'{}' is not an activation of the standard", name);
    GateFunction& function = functions.emplace_back(found->defaults);
    if (found->parameters > 0 && alpha != alphas.end()) function.alpha = *alpha++;
    if (found->parameters > 1 && beta != betas.end()) function.beta = *beta++;
  }
  return functions;
}

Recurrence::Cell cell_of(std::string_view op) {
  if (op == "LSTM") return Recurrence::kLstm;
  return op == "GRU" ? Recurrence::kGru : Recurrence::kRnn;
}

std::string default_functions(Recurrence::Cell cell) {
  if (cell == Recurrence::kLstm) return "sigmoid tanh tanh ";
  return cell == Recurrence::kGru ? "sigmoid tanh " : "tanh ";
}

Dim size_at(const Inference& in, size_t index, int axis) {
  return in[index].shape ? (*in[index].shape)[axis] : Dim::unknown();
}

void infer_recurrent(const Inference& in) {
  const Recurrence net(in.node);
  const DType dtype = expect_dtype(in, kX, Accepts::kFloats);
  for (const size_t index : {kX, kW, kR}) expect_rank(in, index, 3);
  const Dim batch = size_at(in, kX, 1);
  Dim hidden = size_at(in, kR, 2);
  if (in.attributes().has("hidden_size")) {
    hidden = unify(hidden, in.attributes().get<int64_t>("hidden_size"), "the hidden sizes");
  }
  if (hidden.is_constant() && (hidden.value() < 1 || hidden.value() >= kBeyondAnySize)) {
    fail("the hidden size is {}, expected a count", hidden);
  }
  const Dim rows = hidden * net.gates();
  const Dims state = {net.directions, batch, hidden};
  expect_tensor(in, kW, dtype, {net.directions, rows, size_at(in, kX, 2)});
  expect_tensor(in, kR, dtype, {net.directions, rows, hidden});
  expect_tensor(in, kBias, dtype, {net.directions, 2 * rows});
  expect_tensor(in, kLengths, DType::kInt32, {batch});
  expect_tensor(in, kInitialH, dtype, state);
  expect_tensor(in, kInitialC, dtype, state);
  expect_tensor(in, kPeepholes, dtype, {net.directions, 3 * hidden});
  in.outputs[0] = {dtype, Dims{size_at(in, kX, 0), net.directions, batch, hidden}};
  for (Type& output : in.outputs.subspan(1)) output = {dtype, state};
}

// One direction's weights, and the step that they take.
class Direction {
 public:
  Direction(const Evaluation& run, const Recurrence& net, int64_t index)
      : net_(net),
        features_(run[kX].shape()[2]),
        hidden_(run[kR].shape()[2]),
        functions_(&net.functions[index * net.functions.size() / net.directions]) {
    const int64_t rows = net.gates() * hidden_;
    const auto part = [&](size_t input, int64_t size) {
      if (!run.has(input)) return std::vector<double>(size);
      const std::vector<double> all = to_doubles(run[input]);
      return std::vector(all.begin() + index * size, all.begin() + (index + 1) * size);
    };
    w_ = part(kW, rows * features_);
    r_ = part(kR, rows * hidden_);
    bias_ = part(kBias, 2 * rows);
    peepholes_ = part(kPeepholes, 3 * hidden_);
  }

  void step(const double* x, double* h, double* c) const {
    const int64_t rows = net_.gates() * hidden_;
    std::vector<double> sums(rows);
    for (int64_t row = 0; row < rows; ++row) {
      sums[row] = bias_[row];
      for (int64_t i = 0; i < features_; ++i) sums[row] += w_[row * features_ + i] * x[i];
      if (net_.cell != Recurrence::kGru || row < 2 * hidden_) sums[row] += recurrent(row, h);
    }
    if (net_.cell == Recurrence::kLstm) return finish_lstm(sums, h, c);
    if (net_.cell == Recurrence::kGru) return finish_gru(sums, h);
    for (int64_t i = 0; i < hidden_; ++i) h[i] = gate(0, sums[i]);
  }

 private:
  double recurrent(int64_t row, const double* h) const {
    double sum = bias_[net_.gates() * hidden_ + row];
    for (int64_t i = 0; i < hidden_; ++i) sum += r_[row * hidden_ + i] * h[i];
    return sum;
  }

  double gate(int function, double sum) const {
    return functions_[function](std::clamp(sum, -net_.clip, net_.clip));
  }

  // The gates come in the order input, output, forget, cell.
  void finish_lstm(const std::vector<double>& sums, double* h, double* c) const {
    for (int64_t i = 0; i < hidden_; ++i) {
      const auto peeping = [&](int64_t row) {
        return gate(0, sums[row] + (peepholes_[row] == 0 ? 0 : peepholes_[row] * c[i]));
      };
      const double input = peeping(i);
      const double forget = net_.input_forget ? 1 - input : peeping(2 * hidden_ + i);
      c[i] = forget * c[i] + input * gate(1, sums[3 * hidden_ + i]);
      h[i] = peeping(hidden_ + i) * functions_[2](c[i]);
    }
  }

  // The gates come in the order update, reset, candidate.
  void finish_gru(const std::vector<double>& sums, double* h) const {
    const auto reset = [&](int64_t i) { return gate(0, sums[hidden_ + i]); };
    std::vector<double> past(h, h + hidden_);
    if (!net_.linear_before_reset) {
      for (int64_t i = 0; i < hidden_; ++i) past[i] *= reset(i);
    }
    for (int64_t i = 0; i < hidden_; ++i) {
      const int64_t row = 2 * hidden_ + i;
      const double kept = recurrent(row, past.data()) * (net_.linear_before_reset ? reset(i) : 1);
      const double update = gate(0, sums[i]);
      h[i] = (1 - update) * gate(1, sums[row] + kept) + update * h[i];
    }
  }

  const Recurrence& net_;
  int64_t features_;
  int64_t hidden_;
  const GateFunction* functions_;
  std::vector<double> w_;
  std::vector<double> r_;
  std::vector<double> bias_;
  std::vector<double> peepholes_;
};

void evaluate_recurrent(const Evaluation& run) {
  const Recurrence net(run.node);
  const int64_t steps = run[kX].shape()[0];
  const int64_t batch = run[kX].shape()[1];
  const int64_t features = run[kX].shape()[2];
  const int64_t hidden = run[kR].shape()[2];
  const Ints lengths = run.has(kLengths) ? to_ints(run[kLengths]) : Ints(batch, steps);
  for (const int64_t length : lengths) check_sequence_length(length, steps);
  const auto initial = [&](size_t input) {
    return run.has(input)
               ? to_doubles(run[input])
               : std::vector<double>(element_count(Shape{net.directions, batch, hidden}));
  };
  const std::vector<double> x = to_doubles(run[kX]);
  std::vector<double> h = initial(kInitialH);
  std::vector<double> c = initial(kInitialC);
  std::vector<double> y(run.outputs[0].size());
  for (int64_t index = 0; index < net.directions; ++index) {
    const Direction direction(run, net, index);
    for (int64_t item = 0; item < batch; ++item) {
      const int64_t state = (index * batch + item) * hidden;
      for (int64_t done = 0; done < lengths[item]; ++done) {
        const int64_t time = net.runs_backwards(index) ? lengths[item] - 1 - done : done;
        direction.step(x.data() + (time * batch + item) * features, &h[state], &c[state]);
        std::copy_n(&h[state], hidden, &y[time * std::ssize(h) + state]);
      }
      // The standard leaves an empty sequence's state open. This is ONNX Runtime's choice.
      if (lengths[item] > 0) continue;
      std::fill_n(&h[state], hidden, 0);
      std::fill_n(&c[state], hidden, 0);
    }
  }
  store(y, run.outputs[0]);
  if (run.outputs.size() > 1) store(h, run.outputs[1]);
  if (run.outputs.size() > 2) store(c, run.outputs[2]);
}

double recurrent_flops(const Inference& in) {
  const Shape x = in[kX].static_shape().value();
  return 2 * static_cast<double>(x[0] * x[1]) * (elements_of(in[kW]) + elements_of(in[kR]));
}

constexpr Op recurrent(std::string_view name, int inputs, int outputs) {
  return {name, {3, inputs},     {1, outputs},       OpKind::kOther,
          0,    infer_recurrent, evaluate_recurrent, recurrent_flops};
}

constexpr Op kRecurrentOps[] = {recurrent("GRU", 6, 2), recurrent("LSTM", 8, 3),
                                recurrent("RNN", 6, 2)};

}  // namespace

Recurrence::Recurrence(const Node& node)
    : cell(cell_of(node.op)),
      linear_before_reset(node.attributes.get<int64_t>("linear_before_reset", 0) != 0),
      input_forget(read_flag(node.attributes, "input_forget")),
      clip(node.attributes.get<float>("clip", std::numeric_limits<float>::infinity())) {
  const Attributes& attributes = node.attributes;
  if (read_flag(attributes, "layout")) fail("layout is 1, but a graph puts the steps first");
  if (!(clip > 0)) fail("clip is {}, expected a positive number", clip);
  const int direction =
      read_choice(attributes, "direction", {"forward", "reverse", "bidirectional"});
  reversed = direction == 1;
  directions = direction == 2 ? 2 : 1;

  const std::string one = default_functions(cell);
  const std::string names = directions == 2 ? one + one : one;
  const std::vector<GateFunction> defaults = read_functions(names, {});
  functions = read_functions(attributes.get<std::string>("activations", names), attributes);
  // The standard's own default for an RNN names two functions, whatever the direction.
  if (cell == kRnn && functions.size() == 2) functions.resize(directions);
  if (functions.size() != defaults.size()) {
    fail("expected {} activations, found {}", defaults.size(), functions.size());
  }
  has_default_functions = functions == defaults;
}

void check_sequence_length(int64_t length, int64_t steps) {
  if (length < 0 || length > steps)
    fail("a sequence length is {}, but there are {} steps", length, steps);
}

std::span<const Op> recurrent_ops() { return kRecurrentOps; }

}  // namespace burnish
