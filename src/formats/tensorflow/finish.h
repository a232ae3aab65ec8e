// Rewrites of the converted graph, in the order in which they run. Each also works inside bodies.
#pragma once

#include "ir/graph.h"

namespace burnish::tensorflow {

// Drops the nodes that no output needs, and likewise the results, carried values and captured
// values of each If and Loop. TensorFlow's functions return much that only gradients would read.
void prune(Graph& graph);

// Replaces Loops by the LSTM, GRU or RNN nodes that they spell, and counts them. The graph must
// have been pruned, and must be pruned again.
int fuse_recurrent_loops(Graph& graph);

// Removes the Transposes between layers. The graph must be pruned afterwards.
void keep_channels_first(Graph& graph);

}  // namespace burnish::tensorflow
