// Reports and model descriptions for a terminal.
#include <algorithm>
#include <utility>

#include "base/format.h"
#include "optimize/report_view.h"
#include "optimize/words.h"

namespace burnish {
namespace {

constexpr size_t kLineWidth = 100;

// The steps that found nothing to change, which deserve no row each.
std::string idle_steps(const Report& report, bool color) {
  std::string text;
  std::string line = "  Nothing to change:";
  std::string_view comma;
  for (const StepReport& step : report.optimizations) {
    if (!changed_nothing(step)) continue;
    line += std::exchange(comma, ",");
    if (line.size() + step.name.size() + 2 > kLineWidth) {
      text += paint(std::exchange(line, "   "), Tone::kQuiet, color) + "\n";
    }
    line += " " + visible(step.name);
  }
  return comma.empty() ? "" : text + paint(line, Tone::kQuiet, color) + "\n";
}

Table port_table(const ModelInfo& info) {
  Table table = {.alignment = "lll"};
  for (const ModelInfo::Port& port : info.inputs) {
    table.rows.push_back({{"Input", port.name, port.type}});
  }
  for (const ModelInfo::Port& port : info.outputs) {
    table.rows.push_back({{"Output", port.name, port.type}});
  }
  return table;
}

Table count_table(const ModelInfo& info) {
  std::vector<std::pair<std::string, int>> counts(info.operators.begin(), info.operators.end());
  std::ranges::stable_sort(counts, std::greater(), &std::pair<std::string, int>::second);
  Table table = {{"Nodes", "Operator"}, "rl"};
  for (const auto& [op, count] : counts) table.rows.push_back({{cat("{}", count), op}});
  return table;
}

}  // namespace

std::string Report::to_text(bool color) const {
  std::string text = paint(visible(headline(*this)), Tone::kBold, color) + "\n";
  text += paint(visible(byline(*this)), Tone::kQuiet, color) + "\n";
  text += lay_out(step_table(*this, true), color) + idle_steps(*this, color);
  if (shapes.size() > 1) text += lay_out(shape_table(*this), color);
  return text + lay_out(fact_table(*this), color);
}

std::string ModelInfo::to_text() const {
  const std::map<std::string, std::string> kinds = {
      {"onnx", cat("ONNX, opset {}", opset)},  {"caffe", "Caffe"},
      {"tensorflow", "TensorFlow graph"},      {"saved_model", "TensorFlow SavedModel"},
      {"pytorch", "PyTorch module"},           {"torchscript", "TorchScript"},
      {"exported_program", "ExportedProgram"}, {"burnish", "offline model"}};
  std::string kind = kinds.contains(format) ? kinds.at(format) : format;
  if (!producer.empty()) kind += ", written by " + producer;
  std::string text = visible(cat("{}: {}", title_of(*this), kind)) + "\n";
  text += cat("{}, {} of weights, {} in all\n", count_of(nodes(), "node"), byte_count(weight_bytes),
              byte_count(file_bytes));
  if (!tuned_for.empty()) text += cat("Tuned for {}\n", visible(tuned_for));
  text += lay_out(port_table(*this), false) + lay_out(count_table(*this), false);

  if (unsupported.empty()) return text + "\nBurnish supports all of it.\n";
  text += "\nUnsupported:\n";
  for (const std::string& line : unsupported) text += cat("  {}\n", visible(line));
  return text;
}

}  // namespace burnish
