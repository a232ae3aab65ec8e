// Reports and model descriptions as JSON. docs/report.md lists the keys.
#include "base/format.h"
#include "burnish/report.h"
#include "optimize/json.h"
#include "optimize/words.h"

namespace burnish {
namespace {

using documents::dump;
using documents::Json;
using documents::list_of;

std::string speedup_text(const Timing& timing) { return cat("{:.2f}", timing.speedup()); }

Json encode_operator(const OperatorReport& op) {
  return {{"name", op.name},         {"op", op.op},       {"shapes", op.shapes},
          {"choice", op.choice},     {"count", op.count}, {"before_ms", op.before_ms},
          {"after_ms", op.after_ms}, {"bank", op.bank}};
}

Json encode_step(const StepReport& step) {
  const std::optional<Timing>& timing = step.timing;
  Json json = {{"name", step.name},
               {"status", to_string(step.status)},
               {"speedup", timing ? speedup_text(*timing) : "na"},
               {"pre_run", timing ? milliseconds(timing->before_ms) : "na"},
               {"post_run", timing ? milliseconds(timing->after_ms) : "na"},
               {"why", step.why},
               {"summary", step.summary},
               {"changes", step.changes}};
  if (const std::optional<Timing>& kernels = step.changed_kernels) {
    json["changed_kernels"] = {{"before_ms", kernels->before_ms},
                               {"after_ms", kernels->after_ms},
                               {"significant", kernels->significant}};
  }
  if (const std::optional<BankUse>& bank = step.bank) {
    json["bank"] = {{"added", bank->added}, {"updated", bank->updated}, {"hits", bank->hits}};
    json["operators"] = list_of(step.operators, encode_operator);
  }
  return json;
}

Json encode_timing(const Timing& timing) {
  return {{"baseline", milliseconds(timing.before_ms)},
          {"optimized", milliseconds(timing.after_ms)},
          {"speedup", speedup_text(timing)},
          {"baseline_ms", timing.before_ms},
          {"optimized_ms", timing.after_ms},
          {"significant", timing.significant}};
}

Json encode_shape(const ShapeReport& shape) {
  Json json = encode_timing(shape.timing);
  json["inputs"] = shape.inputs;
  return json;
}

Json encode_overall(const Report& report) {
  Json json = encode_timing(report.overall);
  if (report.planned_for) {
    json.update({{"baseline", "na"},
                 {"optimized", "na"},
                 {"speedup", "na"},
                 {"baseline_ms", nullptr},
                 {"optimized_ms", nullptr}});
  }
  json["shapes"] = list_of(report.shapes, encode_shape);
  json["job_seconds"] = report.seconds;
  return json;
}

Json encode_error(const OutputError& output) {
  return {{"name", output.name}, {"error", output.error}, {"where", output.where}};
}

Json encode_accuracy(const Accuracy& accuracy) {
  Json json = {{"budget", accuracy.budget},
               {"outputs", list_of(accuracy.outputs, encode_error)},
               {"kept_at_higher_precision", accuracy.kept_at_higher_precision}};
  if (const std::optional<MetricScores>& metric = accuracy.metric) {
    json["metric"] = {
        {"lossless", metric->lossless}, {"result", metric->result}, {"max_drop", metric->max_drop}};
  }
  return json;
}

Json encode_layer(const LayerReport& layer) {
  return {{"name", layer.name},           {"op", layer.op},
          {"precision", layer.precision}, {"activations", layer.activations},
          {"share", layer.share},         {"why", layer.why}};
}

Json encode_precision(const PrecisionReport& precision) {
  return {{"int8_share", precision.int8_share},
          {"bfloat16_share", precision.bfloat16_share},
          {"half_format", precision.half_format},
          {"widened", precision.widened},
          {"calibration", precision.calibration},
          {"calibration_samples", precision.calibration_samples},
          {"evened_inputs", precision.evened_inputs},
          {"layers", list_of(precision.layers, encode_layer)}};
}

Json encode_part(const PartReport& part) {
  Json json = encode_timing(part.timing);
  json["name"] = part.name;
  json["outputs"] = list_of(part.errors, encode_error);
  return json;
}

Json encode_framework(const FrameworkReport& framework) {
  Json json = encode_timing(framework.timing());
  json["name"] = framework.name;
  json["parts"] = list_of(framework.parts, encode_part);
  json["stays"] = framework.stays;
  return json;
}

Json encode_diagnosis(const Diagnosis& diagnosis) {
  return {{"test_data_source", diagnosis.test_data_source},
          {"test_data_info", diagnosis.test_data_info},
          {"shape_variation", diagnosis.shape_variation},
          {"message", join(diagnosis.warnings, "\n")}};
}

Json encode_config(const UserConfig& config) {
  return {{"optimization_level", config.level},
          {"device_type", config.device},
          {"inputs", config.inputs},
          {"outputs", config.outputs},
          {"max_error", config.max_error},
          {"budget", config.budget},
          {"threads", config.threads},
          {"bank", config.bank},
          {"disabled_passes", config.disabled_passes}};
}

Json encode_port(const ModelInfo::Port& port) { return {{"name", port.name}, {"type", port.type}}; }

Json encode_model(const ModelInfo& info) {
  return {{"path", info.path},
          {"input_format", info.format},
          {"producer", info.producer},
          {"opset", info.opset},
          {"file_bytes", info.file_bytes},
          {"weight_bytes", info.weight_bytes},
          {"nodes", info.nodes()},
          {"inputs", list_of(info.inputs, encode_port)},
          {"outputs", list_of(info.outputs, encode_port)},
          {"operators", info.operators},
          {"unsupported", info.unsupported},
          {"tuned_for", info.tuned_for}};
}

}  // namespace

std::string Report::to_json() const {
  Json model = encode_model(source);
  model["optimized_nodes"] = optimized_nodes;
  model["optimized_weight_bytes"] = optimized_weight_bytes;

  Json held = encode_accuracy(accuracy);
  held["precision"] = encode_precision(precision);

  const Json software = {{"software", "burnish"}, {"version", version}, {"compiler", compiler}};
  const auto encode_target = [&](const Hardware& target) -> Json {
    return {{"device_type", config.device},
            {"microarchitecture", target.machine},
            {"isa", target.isa},
            {"threads", target.threads}};
  };
  Json machine = encode_target(hardware);
  machine["cpu"] = hardware.cpu;
  machine["cores"] = hardware.cores;
  if (!hardware.gpu.empty()) {
    machine.update({{"gpu", hardware.gpu}, {"gpu_runtime", hardware.gpu_runtime}});
  }

  Json json = {{"optimizations", list_of(optimizations, encode_step)},
               {"overall", encode_overall(*this)},
               {"accuracy", held},
               {"diagnosis", encode_diagnosis(diagnosis)},
               {"software_context", Json::array({software})},
               {"hardware_context", machine},
               {"user_config", encode_config(config)},
               {"model_info", model},
               {"compatibility_list", Json::array({encode_target(planned_for.value_or(hardware))})},
               {"memory",
                {{"peak_bytes", memory.peak_bytes()},
                 {"weight_bytes", memory.weight_bytes},
                 {"working_bytes", memory.working_bytes}}}};
  if (!hardware.gpu.empty()) json["memory"] = nullptr;
  if (!framework.name.empty()) json["framework"] = encode_framework(framework);
  return dump(json);
}

std::string ModelInfo::to_json() const { return dump(encode_model(*this)); }

}  // namespace burnish
