#include "formats/caffe/selection.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace burnish::caffe {
namespace {

using Ports = std::vector<Selection::Port>;

bool has_blob(const Ports& ports, BlobId blob) {
  return std::ranges::count(ports, blob, &Selection::Port::blob) > 0;
}

Ports own_inputs(const Net& net) {
  Ports inputs;
  for (const Layer& layer : net.layers) {
    if (!layer.is_fed()) continue;
    for (const BlobId top : layer.tops) inputs.push_back({net.blobs[top].name, top});
  }
  return inputs;
}

Ports own_outputs(const Net& net) {
  std::vector<bool> is_read(net.blobs.size());
  for (const Layer& layer : net.layers) {
    // A loss reads the net's answer first, and then the labels.
    const size_t first = layer.role == Role::kTraining ? 1 : 0;
    for (size_t i = first; i < layer.bottoms.size(); ++i) is_read[layer.bottoms[i]] = true;
  }
  Ports outputs;
  for (BlobId id = 0; id < net.blobs.size(); ++id) {
    const Blob& blob = net.blobs[id];
    if (!is_read[id] && net.layers[blob.layer].role == Role::kCompute) {
      outputs.push_back({blob.name, id});
    }
  }
  std::ranges::sort(outputs, {}, &Selection::Port::name);
  return outputs;
}

std::vector<BlobId> find_blobs(const Net& net, const std::string& name, bool as_input) {
  std::vector<BlobId> found;
  for (BlobId id = 0; id < net.blobs.size(); ++id) {
    if (net.blobs[id].name != name) continue;
    found = {id};
    if (as_input && net.layers[net.blobs[id].layer].is_fed()) break;
  }
  for (const Layer& layer : net.layers) {
    if (!found.empty()) break;
    for (size_t i = 0; i < layer.tops.size(); ++i) {
      if (name == layer.name || name == cat("{}:{}", layer.name, i)) found.push_back(layer.tops[i]);
    }
  }
  // The inputs of one Input layer go by their blobs' names.
  const bool has_index = found.empty() && name.ends_with(":0");
  return has_index ? find_blobs(net, name.substr(0, name.rfind(':')), as_input) : found;
}

Ports find_ports(const Net& net, const std::vector<std::string>& names, bool as_inputs) {
  Ports ports;
  for (const std::string& name : names) {
    const std::vector<BlobId> found = find_blobs(net, name, as_inputs);
    if (found.empty()) {
      std::vector<std::string> own;
      for (const auto& port : as_inputs ? own_inputs(net) : own_outputs(net)) {
        own.push_back(port.name);
      }
      const std::string_view role = as_inputs ? "input" : "output";
      fail("the {} '{}' is no blob or layer of the net, whose own {}s are: {}", role, name, role,
           join(own, ", "));
    }
    for (const BlobId blob : found) {
      if (has_blob(ports, blob)) continue;
      const std::string& own = net.blobs[blob].name;
      const bool is_taken = std::ranges::count(ports, own, &Selection::Port::name) > 0;
      ports.push_back({is_taken ? name : own, blob});
    }
  }
  return ports;
}

}  // namespace

Selection select_between(const Net& net, Ports inputs, Ports outputs) {
  Selection selection = {std::move(inputs), std::move(outputs)};
  std::vector<bool> is_needed(net.blobs.size());
  for (const Selection::Port& output : selection.outputs) is_needed[output.blob] = true;
  const auto is_wanting = [&](BlobId id) {
    return is_needed[id] && !has_blob(selection.inputs, id);
  };
  for (auto layer = net.layers.rbegin(); layer != net.layers.rend(); ++layer) {
    if (layer->is_fed() || std::ranges::none_of(layer->tops, is_wanting)) continue;
    selection.layers.push_back(&*layer);
    for (const BlobId bottom : layer->bottoms) is_needed[bottom] = true;
  }
  std::ranges::reverse(selection.layers);
  for (const Selection::Port& input : own_inputs(net)) {
    if (is_wanting(input.blob)) selection.inputs.push_back(input);
  }
  return selection;
}

Selection select_layers(const Net& net, const ImportOptions& options) {
  Ports inputs = find_ports(net, options.inputs, true);
  Ports outputs =
      options.outputs.empty() ? own_outputs(net) : find_ports(net, options.outputs, false);
  if (outputs.empty()) fail("the net has no outputs; name the blobs to use as outputs");
  if (options.inputs.empty() && options.outputs.empty()) {
    // What the net declares may be fed, even if nothing reads it.
    inputs = own_inputs(net);
    std::erase_if(inputs, [&](const Selection::Port& input) {
      return net.layers[net.blobs[input.blob].layer].role == Role::kData;
    });
  }
  return select_between(net, std::move(inputs), std::move(outputs));
}

}  // namespace burnish::caffe
