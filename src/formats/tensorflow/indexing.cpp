// Operators that select or place elements by their indices or their values.
#include <algorithm>
#include <limits>

#include "formats/tensorflow/call.h"
#include "ops/axes.h"

namespace burnish::tensorflow {
namespace {

// The first `batch` axes of the indices go with those of `x`.
Expr gather_along(const Expr& x, const Expr& indices, int64_t axis, int64_t batch) {
  if (batch == 0) return x.gather(indices, axis);
  const int along = normalize_axis(axis, x.rank());
  if (batch < 0) batch += indices.rank();
  if (batch < 0 || batch > along) fail("batch_dims is {}, but the axis is {}", batch, along);
  // The axes between the batch and `axis` wait behind the gathered ones.
  Ints order = all_axes(x.rank());
  std::rotate(order.begin() + batch, order.begin() + along, order.begin() + along + 1);
  const Expr picked = x.transpose(order)("GatherND", {indices.cast(DType::kInt64).unsqueeze({-1})},
                                         {{"batch_dims", batch}});
  order = all_axes(picked.rank());
  const auto waiting = order.begin() + indices.rank();
  std::rotate(order.begin() + batch, waiting, waiting + (along - batch));
  return picked.transpose(order);
}

Expr gather(Call& call) {
  const int64_t batch = call.node.integer("batch_dims");
  return gather_along(call[0], call[1], call.inputs.size() > 2 ? call.integer(2) : batch, batch);
}

Expr gather_nd(Call& call) { return call[0]("GatherND", {call.indices(1)}); }

Expr scatter_onto(const Expr& x, const Expr& indices, const Expr& updates, std::string reduction) {
  return x("ScatterND", {indices, updates}, {{"reduction", std::move(reduction)}});
}

Expr scatter_nd(Call& call) {
  const Expr zeros = call[1].like(0)("Expand", {call.indices(2)});
  return scatter_onto(zeros, call.indices(0), call[1],
                      zeros.dtype() == DType::kBool ? "max" : "add");
}

Expr tensor_scatter(Call& call) {
  const std::string_view op = call.node.op;
  const char* reduction = op.ends_with("Update") ? "none"
                          : op.ends_with("Max")  ? "max"
                          : op.ends_with("Min")  ? "min"
                                                 : "add";
  return scatter_onto(call[0], call.indices(1), op.ends_with("Sub") ? -call[2] : call[2],
                      reduction);
}

Expr sparse_to_dense(Call& call) {
  const Expr shape = call.indices(1);
  const Expr places = call.indices(0).reshape(concat({call.vector({-1}), shape.shape()}));
  return scatter_onto(call[3]("Expand", {shape}), places, call[2]("Expand", {places.size(0)}),
                      "none");
}

// The greatest finite value of a type.
double greatest_of(DType dtype) {
  if (dtype == DType::kFloat32) return std::numeric_limits<float>::max();
  if (dtype == DType::kFloat16) return 65504;
  if (dtype == DType::kBFloat16) return 0x1.fep127;
  return std::numeric_limits<double>::max();  // Integers saturate.
}

// Combines the rows of input 0 that input 1 gives the same number. Negative numbers drop theirs.
Expr combine_segments(Call& call, const Expr& count, std::string_view how, const Expr& rows) {
  const Expr ids = call.indices(1);
  const double far = greatest_of(rows.dtype());
  const auto [reduction, start] = how.ends_with("Prod")  ? std::pair("mul", 1.0)
                                  : how.ends_with("Max") ? std::pair("max", -far)
                                  : how.ends_with("Min") ? std::pair("min", far)
                                                         : std::pair("add", 0.0);
  const Expr shape = concat({count + 1, rows.shape(ids.rank(), kMaxRank)});
  const Expr places = where(ids("Less", {ids.like(0)}), count.at(0), ids).unsqueeze({-1});
  return scatter_onto(rows.like(start)("Expand", {shape}), places, rows, reduction).slice(0, 0, -1);
}

Expr unsorted_segments(Call& call) {
  return combine_segments(call, as_size(call[2]), call.node.op, call[0]);
}

// Here a segment without rows is zero, or for a product one.
Expr sorted_segments(Call& call) {
  const std::string_view op = call.node.op;
  const Expr count = concat({call.indices(1), call.vector({-1})}).reduce("ReduceMax", {}) + 1;
  const Expr result = combine_segments(call, count, op, call[0]);
  if (op == "SegmentSum" || op == "SegmentProd") return result;
  const Expr rows =
      combine_segments(call, count, "Sum", result.like(1)("Expand", {call[0].shape()}));
  if (op == "SegmentMean") return result / rows("Max", {rows.like(1)});
  return where(rows("Equal", {rows.like(0)}), rows, result);
}

Expr positions_of(const Expr& x) { return x("NonZero").transpose({1, 0}); }

Expr find_true(Call& call) {
  if (call[0].type().rank() == 0) return positions_of(call[0]).slice(1, 0, 0);
  return call[0]("NonZero")("Transpose", {}, {{"perm", Ints{1, 0}}});
}

Items partition(Call& call) {
  Items parts;
  const bool is_scalar = call[1].type().rank() == 0;
  const Expr rows = is_scalar ? call[0].unsqueeze({0}) : call[0];
  for (int i = 0, count = call.node.output_count(); i < count; ++i) {
    parts.emplace_back(rows("GatherND", {positions_of(call[1]("Equal", {call[1].like(i)}))}));
  }
  return parts;
}

Expr stitch(Call& call) {
  const size_t count = std::max<size_t>(call.inputs.size() / 2, 1);
  const Expr row = call[count].shape(call[0].rank(), kMaxRank);
  std::vector<Expr> places;
  std::vector<Expr> rows;
  for (size_t i = 0; i < count; ++i) {
    places.push_back(call.indices(i).reshape(Ints{-1}));
    rows.push_back(call[count + i].reshape(concat({places.back().shape(), row})));
  }
  const Expr all = concat(places);
  const Expr length = concat({all, call.vector({-1})}).reduce("ReduceMax", {}) + 1;
  const Expr zeros = rows[0].like(0)("Expand", {concat({length, row})});
  return scatter_onto(zeros, all.unsqueeze({1}), concat(rows), "none");
}

Expr one_hot(Call& call) {
  const int64_t axis = call.node.integer("axis", -1);
  Expr classes = call.indices(1).range();
  if (axis != -1) classes = classes.along(axis, call[0].rank() + 1);
  return where(call.indices(0).unsqueeze({axis})("Equal", {classes}), call[2], call[3]);
}

Expr reverse_sequence(Call& call) {
  const Expr x = call[0];
  const int64_t time = call.node.integer("seq_dim");
  const Expr lengths = call.indices(1).along(call.node.integer("batch_dim"), x.rank());
  const Expr steps = x.positions(time);
  const Expr sources = where(steps("Less", {lengths}), lengths - steps - 1, steps);
  return x("GatherElements", {sources("Expand", {x.shape()})}, {{"axis", time}});
}

Items top_k(Call& call) {
  const Expr k = call.inputs.size() > 1 ? as_size(call[1]) : call.vector({call.node.integer("k")});
  Attributes attributes;
  if (!call.node.flag("sorted", true)) attributes.set("heap_order", int64_t{1});
  const std::vector<Expr> best = call.several("TopK", {call[0], k}, 2, attributes);
  return {best[0], best[1].cast(call.node.dtype("index_type", DType::kInt32))};
}

Items unique(Call& call) {
  const std::vector<Expr> found = call.several("Unique", {call[0]}, 4, {{"sorted", int64_t{0}}});
  const DType dtype = call.node.dtype("out_idx", DType::kInt32);
  return {found[0], found[2].cast(dtype), found[3].cast(dtype)};
}

// TF1's tensordot, and so its dense layer, finds its free axes this way. They must stay known.
Expr places_without(const Expr& x, const Expr& unwanted) {
  const bool are_integers = !is_float(x.dtype()) && !is_float(unwanted.dtype());
  const std::optional<Ints> all = are_integers ? known_ints(x) : std::nullopt;
  const std::optional<Ints> taken = are_integers ? known_ints(unwanted) : std::nullopt;
  if (all && taken) {
    Ints kept = all_axes(static_cast<int>(all->size()));
    std::erase_if(kept, [&](int64_t i) { return std::ranges::count(*taken, (*all)[i]) > 0; });
    return x.ints(kept);
  }
  const Expr matches = x.unsqueeze({1})("Equal", {unwanted}).cast(DType::kInt32);
  return matches.reduce("ReduceSum", {1}, false)("Equal", {matches.like(0)})("NonZero").at(0);
}

Items list_difference(Call& call) {
  const Expr x = with_rank(call[0], 1);
  const Expr places = places_without(x, call[1]);
  return {x.gather(places), places.cast(call.node.dtype("out_idx", DType::kInt32))};
}

// Classes that tie for the last place all count.
Expr in_top_k(Call& call) {
  const Expr scores = with_rank(call[0], 2);
  const Expr k = call.inputs.size() > 2 ? call.indices(2) : call.vector({call.node.integer("k")});
  const Expr own =
      scores("GatherElements", {call.indices(1).unsqueeze({1})}, {{"axis", int64_t{1}}});
  return scores("Greater", {own}).cast(DType::kInt64).reduce("ReduceSum", {1}, false)("Less", {k});
}

// A negative number of diagonals keeps all on that side.
Expr band_part(Call& call) {
  const auto limit = [&](size_t index) {
    const Expr count = call.indices(index);
    return where(count("Less", {count.like(0)}), count.like(0x1p40), count);
  };
  const Expr below = call[0]("Trilu", {limit(2)}, {{"upper", int64_t{0}}});
  return below("Trilu", {0 - limit(1)}, {{"upper", int64_t{1}}});
}

// tf.eye and tf.linalg.diag.
Expr diagonal_matrix(Call& call) {
  const Expr x = call[0];
  const bool is_plain = call.inputs.size() == 1 ||
                        (call.ints(1) == Ints{0} && call.integer(2) < 0 && call.integer(3) < 0);
  if (!is_plain) unsupported("diagonals other than the main one of a square");
  const Expr places = x.size(-1).range();
  const Expr rest = call.inputs.size() > 4 ? call[4] : x.like(0);
  return where(places.unsqueeze({1})("Equal", {places}), x.unsqueeze({-1}), rest);
}

// These take the diagonals' numbers in input `index`, or in their first version none.
void expect_main_diagonal(Call& call, size_t index) {
  if (call.inputs.size() > index && call.ints(index) != Ints{0}) {
    unsupported("diagonals other than the main one");
  }
}

Expr diagonal_of(Call& call) {
  expect_main_diagonal(call, 1);
  const Expr x = call[0];
  const Expr places = x.size(-2)("Min", {x.size(-1)}).range();
  const Expr flat = x.reshape(concat({x.shape(0, -2), x.size(-2) * x.size(-1)}));
  return flat.gather(places * (x.size(-1) + 1), -1);
}

Expr with_diagonal(Call& call) {
  expect_main_diagonal(call, 2);
  const Expr x = call[0];
  const Expr rows = x.size(-2).range().unsqueeze({1});
  const Expr values = call[1].gather(rows("Min", {x.size(-1) - 1}), -1);
  return where(rows("Equal", {x.size(-1).range()}), values, x);
}

// For each value, how many of the sorted ones in its row come before it.
Expr search_sorted(Call& call) {
  const char* order = call.node.op == "LowerBound" ? "Less" : "LessOrEqual";
  return call[0]
      .unsqueeze({1})(order, {call[1].unsqueeze({2})})
      .cast(call.node.dtype("out_type", DType::kInt32))
      .reduce("ReduceSum", {2}, false);
}

constexpr Operator kIndexingOperators[] = {
    {"DynamicPartition", partition},
    {"DynamicStitch", stitch},
    {"Gather", gather},
    {"GatherNd", gather_nd},
    {"GatherV2", gather},
    {"InTopK", in_top_k},
    {"InTopKV2", in_top_k},
    {"ListDiff", list_difference},
    {"LowerBound", search_sorted},
    {"MatrixBandPart", band_part},
    {"MatrixDiag", diagonal_matrix},
    {"MatrixDiagPart", diagonal_of},
    {"MatrixDiagPartV2", diagonal_of},
    {"MatrixDiagPartV3", diagonal_of},
    {"MatrixDiagV2", diagonal_matrix},
    {"MatrixDiagV3", diagonal_matrix},
    {"MatrixSetDiag", with_diagonal},
    {"MatrixSetDiagV2", with_diagonal},
    {"MatrixSetDiagV3", with_diagonal},
    {"OneHot", one_hot},
    {"ParallelDynamicStitch", stitch},
    {"ResourceGather", gather},
    {"ResourceGatherNd", gather_nd},
    {"ReverseSequence", reverse_sequence},
    {"ScatterNd", scatter_nd},
    {"SegmentMax", sorted_segments},
    {"SegmentMean", sorted_segments},
    {"SegmentMin", sorted_segments},
    {"SegmentProd", sorted_segments},
    {"SegmentSum", sorted_segments},
    {"SparseToDense", sparse_to_dense},
    {"TensorScatterAdd", tensor_scatter},
    {"TensorScatterMax", tensor_scatter},
    {"TensorScatterMin", tensor_scatter},
    {"TensorScatterSub", tensor_scatter},
    {"TensorScatterUpdate", tensor_scatter},
    {"TopK", top_k},
    {"TopKV2", top_k},
    {"Unique", unique},
    {"UniqueWithCounts", unique},
    {"UnsortedSegmentMax", unsorted_segments},
    {"UnsortedSegmentMin", unsorted_segments},
    {"UnsortedSegmentProd", unsorted_segments},
    {"UnsortedSegmentSum", unsorted_segments},
    {"UpperBound", search_sorted},
    {"Where", find_true},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace burnish::tensorflow
