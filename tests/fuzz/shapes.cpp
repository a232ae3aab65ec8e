// Tensor Information or, after a line that holds only a flag's letter, the shape flags:
//
//   B|I|D, for --dynamic-batch-size, --dynamic-image-size or --dynamic-dims; S for none of them
//   the value of --input-shape
//   the value of that flag
//
// or O and the value of --out-nodes. The shapes are then fitted to a model.
#include "formats/shapes/atc.h"
#include "formats/shapes/stated.h"
#include "fuzz/harness.h"
#include "fuzz/mutate.h"
#include "ir/text.h"

namespace burnish::testing {
namespace {

std::vector<InputShapes> parse_shapes(std::string_view bytes) {
  if (bytes.size() < 2 || bytes[1] != '\n') return parse_tensor_info(bytes);
  const std::string_view values = bytes.substr(2);
  if (bytes[0] == 'O') {
    parse_out_nodes(values);
    return {};
  }
  const size_t end = std::min(values.find('\n'), values.size());
  const std::string second(values.substr(std::min(end + 1, values.size())));
  AtcShapes flags;
  if (end > 0) flags.input_shape = values.substr(0, end);
  if (bytes[0] == 'B') flags.dynamic_batch_size = second;
  if (bytes[0] == 'I') flags.dynamic_image_size = second;
  if (bytes[0] == 'D') flags.dynamic_dims = second;
  return parse_atc_shapes(flags);
}

}  // namespace

void try_input(std::string_view bytes) {
  static const Graph graph = parse_graph(R"(
      input image: float32[batch,3,h,w]
      input ids: int64[batch,length]
      input any: float32[...]
      output image)");
  tuning_points(graph, parse_shapes(bytes));
}

std::string mutate_input(std::string_view bytes, Random& random) {
  return random.chance(0.5) ? mutate_bytes(bytes) : mutate_text(bytes, random);
}

}  // namespace burnish::testing
