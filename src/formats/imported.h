// What any importer is asked for, and what it gives back.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "burnish/shapes.h"
#include "ir/graph.h"

namespace burnish {

struct ImportOptions {
  // Names of tensors or nodes at which to cut the graph. Empty means the model's own. A node stands
  // for all its outputs, and "node:1" for one. The model's own inputs stay if they are still
  // needed.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // The path of a .caffemodel.
  std::string weights;
  // Of a SavedModel. Empty means the usual choice.
  std::string signature;
  std::vector<std::string> tags;
  // What the user will feed, as far as stated shapes or else test data tell, for formats whose
  // declared shapes do not bind. The names are the user's: see find_inputs().
  std::vector<InputShapes> shapes;
};

// What can be said of a model even if it cannot be imported.
struct SourceInfo {
  struct Port {
    std::string name;
    std::string type;  // As declared, such as "int64[batch,length]".
  };

  std::string format;    // "onnx", "caffe", "tensorflow" (a graph) or "saved_model"
  std::string producer;  // Such as "pytorch 2.10".
  int64_t opset = 0;
  int64_t file_bytes = 0;  // Of all its files.
  int64_t weight_bytes = 0;
  // Every file that the model is read from, which no output may replace.
  std::vector<std::string> files;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // The number of nodes of each operator, in the source's terms.
  std::map<std::string, int> operators;
  // A line for each thing that stops the import, such as "LSTM (2 nodes, first 'rnn/LSTM_0')".
  std::vector<std::string> unsupported;
};

// A change that the importer made on the way. The report shows it before the passes, untimed.
struct ImportStep {
  std::string name;     // Such as "strip_debug_nodes".
  std::string summary;  // What such a step does: "removes Assert, CheckNumerics and Print".
  int changes = 0;
  std::string detail;  // Optional: "3 Assert, 1 Print".
};

// What an importer has to say beside the graph.
struct ImportNotes {
  std::vector<std::string> warnings;
  std::vector<ImportStep> steps;
  // Sizes that the model declares but the graph leaves open. They serve when the user gives neither
  // shapes nor data.
  std::vector<InputShapes> usual_shapes;
};

struct ImportedModel {
  SourceInfo info;
  // Checked, with types inferred. Empty if anything is unsupported. Its constants may point into
  // the source, which they keep alive.
  Graph graph;
  ImportNotes notes;
};

// Throws one UnsupportedError that lists all that is unsupported, if anything is.
void require_supported(const SourceInfo& info);

}  // namespace burnish
