#include "gpu/provider_options.h"

#include "base/format.h"
#include "gpu/provider_form.h"

namespace burnish::gpu {
namespace {

const char* flag(bool is_on) { return is_on ? "1" : "0"; }

// Such as "input0:1x128,input1:1x128". An input of one shape has that in its type.
std::string spell_profile(const ShapeRange& range, const std::vector<Shape>& shapes) {
  std::vector<std::string> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (range.smallest[i] == range.largest[i]) continue;
    inputs.push_back(cat("{}:{}", input_name(i), join(shapes[i], "x")));
  }
  return join(inputs, ",");
}

}  // namespace

ProviderOptions cuda_options(const Settings& settings) {
  return {{"cudnn_conv_algo_search", settings.heuristic_search ? "HEURISTIC" : "EXHAUSTIVE"},
          {"prefer_nhwc", flag(settings.channels_last)},
          {"use_tf32", flag(settings.tf32)},
          {"enable_cuda_graph", flag(settings.cuda_graph && !settings.tensorrt)}};
}

ProviderOptions tensorrt_options(const Settings& settings, const std::string& cache) {
  ProviderOptions options = {{"trt_fp16_enable", flag(settings.float16)},
                             {"trt_layer_norm_fp32_fallback", flag(settings.float16)},
                             {"trt_int8_enable", flag(settings.int8)},
                             {"trt_cuda_graph_enable", flag(settings.cuda_graph)},
                             {"trt_engine_cache_enable", flag(!cache.empty())}};
  if (!cache.empty()) options["trt_engine_cache_path"] = cache;
  const ShapeRange& range = settings.range;
  if (range.smallest != range.largest) {
    options["trt_profile_min_shapes"] = spell_profile(range, range.smallest);
    options["trt_profile_opt_shapes"] =
        spell_profile(range, settings.for_largest ? range.largest : range.usual);
    options["trt_profile_max_shapes"] = spell_profile(range, range.largest);
  }
  return options;
}

}  // namespace burnish::gpu
