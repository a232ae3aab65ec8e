// The shapes of a net's inputs. Caffe reshapes a net to whatever it is fed, so what the user will
// feed counts for more than what the prototxt declares, and the graph leaves open what it can.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/shapes.h"
#include "formats/caffe/builder.h"

namespace burnish::caffe {

struct InputSizes {
  std::string name;
  std::optional<Shape> declared;
  // The first that the user will feed, or else the declared one.
  Shape usual;
  // For each axis, whether the user will feed other sizes too.
  std::vector<bool> varies;
  // Set where the user speaks only of other inputs. Data for this one is then made as declared.
  bool is_pinned = false;
};

// In the selection's order. Throws if nothing tells an input's shape.
std::vector<InputSizes> find_input_sizes(const Selection& selection, const Supply& supply,
                                         const std::vector<InputShapes>& given);

// The graph at the usual shapes. Throws if the net cannot take them.
Built build_usual(const Selection& selection, const std::vector<InputSizes>& inputs,
                  const Supply& supply);

// The graph with as many sizes open as its layers allow. Nothing if they allow none.
std::optional<Built> build_open(const Selection& selection, const std::vector<InputSizes>& inputs,
                                const Supply& supply);

}  // namespace burnish::caffe
