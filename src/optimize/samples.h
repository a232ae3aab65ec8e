// The user's test data: finding it, fitting it to a graph, and choosing what to time.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "burnish/optimize.h"
#include "ir/graph.h"

namespace burnish {

// A tensor for each of a graph's inputs, or each of its outputs, in order.
using Tensors = std::vector<Tensor>;

// By its name.
bool is_sample_file(const std::string& name);
// The files that read_samples(path) reads.
std::vector<std::string> sample_files(const std::string& path);

// Whether `names` are the ones that numpy.savez makes up for unnamed arrays, and none of `graph`'s.
bool are_placeholder_names(const Graph& graph, std::span<const std::string> names);

// For errors: the sample's own label, or else its position.
std::string label_of(const Sample& sample, size_t index);

// In the graph's order and element types. Errors name the sample.
std::vector<Tensors> conform_samples(const Graph& graph, std::span<const Sample> samples);

// One sample for each set of shapes, smallest first. Of more than `limit`, an even spread.
std::vector<Tensors> distinct_shapes(std::span<const Tensors> samples, size_t limit);

bool has_nan(const Tensor& tensor);

// Such as "ids int64[1,128], mask int64[1,128]".
std::string describe_inputs(const Graph& graph, const Tensors& sample);

}  // namespace burnish
