#include "formats/caffe/builder.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"

namespace burnish::caffe {
namespace {

// What any layer may have, in either format.
constexpr std::string_view kLayerFields =
    "name type bottom top include exclude phase blobs param blobs_lr weight_decay blob_share_mode "
    "loss_weight loss_param propagate_down transform_param";

bool is_among(std::string_view words, std::string_view word) {
  return cat(" {} ", words).find(cat(" {} ", word)) != std::string::npos;
}

// Layers that share a remark, which is then made once.
class Tally {
 public:
  void add(const std::string& remark, const Layer& layer) { layers_[remark].push_back(&layer); }

  std::vector<std::string> lines(std::string_view ending) const {
    std::vector<std::string> lines;
    for (const auto& [remark, layers] : layers_) {
      const std::string count =
          layers.size() > 1 ? cat("{} layers, first", layers.size()) : "layer";
      lines.push_back(cat("{} ({} '{}' on line {}){}", remark, count, layers[0]->name,
                          layers[0]->text->line, ending));
    }
    return lines;
  }

 private:
  std::map<std::string, std::vector<const Layer*>> layers_;
};

class Builder {
 public:
  explicit Builder(Supply supply)
      : supply_(std::move(supply)), values_(supply_.net.blobs.size(), kNoValue) {}

  Built build(const Selection& selection, const std::vector<Dims>& shapes) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Selection::Port& input = selection.inputs[i];
      values_[input.blob] = graph_.add_input(input.name, {DType::kFloat32, shapes[i]});
    }
    for (const Layer* layer : selection.layers) add(*layer);
    for (const Selection::Port& output : selection.outputs) {
      graph_.outputs.push_back({output.name, values_[output.blob]});
    }
    std::ranges::move(unknown_.lines(" is not standard Caffe and was ignored; if the fork that "
                                     "wrote it computes with it, the answers will differ"),
                      std::back_inserter(supply_.warnings));
    return {std::move(graph_), unsupported_.lines(""), std::move(supply_.warnings)};
  }

 private:
  // What follows an unsupported layer is passed over, and the rest is still tried.
  void add(const Layer& layer) {
    const LayerKind* kind = find_kind(layer.type);
    if (!kind) return unsupported_.add(layer.type, layer);
    Node node = {.origins = {{layer.name, layer.type}}};
    for (const BlobId bottom : layer.bottoms) node.inputs.push_back(values_[bottom]);
    if (std::ranges::count(node.inputs, kNoValue) > 0) return;
    try {
      convert(layer, *kind, node);
    } catch (const UnsupportedError& error) {
      unsupported_.add(cat("{} with {}", layer.type, error.what()), layer);
    } catch (const Error& error) {
      // An error about one field has a better place, and that of a shape rule names the layer.
      const std::string_view message = error.what();
      if (message.starts_with("line ")) rethrow_with_context(describe(layer));
      rethrow_with_context(cat("line {}{}", layer.text->line,
                               message.starts_with(describe(layer)) ? "" : ": " + describe(layer)));
    }
  }

  void convert(const Layer& layer, const LayerKind& kind, const Node& node) {
    const auto [least, most] = kind.bottoms;
    if (const size_t count = layer.bottoms.size(); count < least || count > most) {
      fail("it has {} bottoms, but takes {} {}", count, count < least ? "at least" : "at most",
           count < least ? least : most);
    }
    const auto first_new = static_cast<ValueId>(graph_.values.size());
    Emitter emit(graph_, node);
    Call call(layer, layer.text->message(kind.block), graph_, emit, supply_);
    note_unknown_fields(call, kind);
    const Tops tops = kind.convert(call);
    call.expect_no_more_blobs();
    if (tops.size() != layer.tops.size()) {
      fail("it has {} tops, but gives {}", layer.tops.size(), tops.size());
    }
    for (size_t i = 0; i < tops.size(); ++i) {
      if (tops[i] >= first_new) graph_[tops[i]].name = call.top(i).name;
      // The graph may have been cut here, to feed this top alone.
      if (values_[layer.tops[i]] == kNoValue) values_[layer.tops[i]] = tops[i];
    }
  }

  void note_unknown_fields(const Call& call, const LayerKind& kind) {
    for (const TextField& field : call.layer.text->fields) {
      if (field.name == kind.block || is_among(kLayerFields, field.name)) continue;
      unknown_.add(cat("the field '{}' of {}", field.name, kind.type), call.layer);
    }
    for (const TextField& field : call.settings.fields) {
      const std::string& name = field.name;
      if (name == "engine" || name.ends_with("filler") || is_among(kind.fields, name)) continue;
      unknown_.add(cat("the field '{}' of {}", name, kind.block), call.layer);
    }
  }

  Supply supply_;
  Graph graph_;
  std::vector<ValueId> values_;  // For each blob.
  Tally unsupported_;
  Tally unknown_;
};

}  // namespace

Built build_graph(const Selection& selection, const std::vector<Dims>& shapes, Supply supply) {
  return Builder(std::move(supply)).build(selection, shapes);
}

}  // namespace burnish::caffe
