// From the graph that says what is computed to the graph that the kernels run.
#pragma once

#include "ir/graph.h"
#include "lower/decider.h"

namespace burnish {

// The result has the same inputs and outputs, and each output is a node's own result.
Graph lower(const Graph& graph, Decider& decider);

// The stages, in order. Each takes and leaves a graph with its types inferred.

// Computes 16-bit floats in float32. A value is rounded to 16 bits
// again only where it has to be.
//
//   y = Conv(x, w)              =>    a = Cast(x) {to=float32}
//                                     b = Conv(a, Cast(w))
//                                     y = Cast(b) {to=float16}
void widen_16_bit_floats(Graph& graph);

// Leaves a float16 table as it is stored, and widens the rows that are looked up.
//
//   t = Cast(table)             =>    r = Gather(table, ids)
//   y = Gather(t, ids)                y = Cast(r) {to=float32}
void look_up_halves(Graph& graph);

// Spells operators that need no kernel of their own in terms of those that have one.
//
//   y = GlobalAveragePool(x)    =>    y = ReduceMean(x, [2,3])
void expand_composites(Graph& graph);

// Decides how each value is stored, and turns operators that care into their cpu.* forms. A
// Transpose only changes how its input is read; data moves when a consumer needs another order.
//
//   a = Conv(x, w)                    t = Transpose(x) {perm=[0,2,3,1]}
//   b = Relu(a)                 =>    a = cpu.Conv(t, w)
//   y = Transpose(b) {[0,2,3,1]}      y = Relu(a)
//
// Where a node's inputs disagree, which to follow is a decision. Without kPropagateLayouts, every
// value goes back to its plain order at once.
Graph assign_layouts(const Graph& graph, Decider& decider);

// A Transpose that was put off may be carried out once for each branch behind it. Does it once,
// before they part.
//
//   a = Relu(x)
//   b = Tanh(x)                       t = Transpose(x)
//   y = Transpose(a)            =>    y = Relu(t)
//   z = Transpose(b)                  z = Tanh(t)
void share_transposes(Graph& graph);

// Keeps tensors narrow through the operators that only move or compare their elements, and makes
// signed bytes unsigned.
//
//   a = DequantizeLinear(x, s)
//   b = cpu.MaxPool(a)          =>    y = cpu.MaxPool(x)
//   y = QuantizeLinear(b, s)
void move_conversions(Graph& graph);

// Moves a bias, a residual and an activation, in that order, into the product before them.
//
//   a = cpu.Dense(x, w)
//   b = Add(a, bias)            =>    y = cpu.Dense(x, w, bias) {activation="Gelu"}
//   y = Gelu(b)
//
// Whether to take an activation other than a clip is a decision.
void fuse_epilogues(Graph& graph, Decider& decider);

// Gives products their operands as narrow as the graph has them. Other weights are widened now.
//
//   a = DequantizeLinear(x, s)
//   b = DequantizeLinear(w, t)
//   c = cpu.Conv(a, b)          =>    y = cpu.NarrowConv(x, w, ..., s, ..., t, ..., u)
//   y = QuantizeLinear(c, u)
//
// Whether float16 weights are widened now or in the kernel is a decision.
void narrow_products(Graph& graph, Decider& decider);

// Joins convolutions whose intermediate tensors cost more to store than to compute.
//
//   a = cpu.Conv(x, expand)
//   b = cpu.Conv(a, depthwise)  =>    y = cpu.Block(x, expand, _, depthwise, _, project)
//   y = cpu.Conv(b, project)
//
//   a = Mul(x, gate)            =>    y = cpu.GatedConv(x, w, _, _, gate)
//   y = cpu.Conv(a, w)
void fuse_blocks(Graph& graph, Decider& decider);

// Does what is left of a batch norm, with what surrounds it, in one pass.
//
//   a = Concat(x, z) {axis=3}
//   b = Mul(a, scale)           =>    y = cpu.Affine(scale, shift, x, z) {activation="Clip"}
//   y = Relu(Add(b, shift))
void fuse_affines(Graph& graph);

// Lets attention read queries, keys and values where one projection left them side by side.
//
//   q, k, v = Split(x)          =>    y = cpu.Attention(x, x, x) {q_heads=[0,12], k_heads=[12,24],
//   ...} y = cpu.Attention(q, k, v)
void read_heads_in_place(Graph& graph);

}  // namespace burnish
