// The parts that the attention operators of every domain are spelled with. Queries, keys and values
// are [batch, head, position, feature], and a bias is what is added to the scores.
#pragma once

#include "formats/expression.h"
#include "formats/onnx/operators.h"

namespace burnish::onnx {

// From and to [batch, position, head * feature].
Expr split_heads(const Expr& x, int64_t heads);
Expr merge_heads(const Expr& x);
// Repeats each head of a key or value for the heads of `q` that share it.
Expr repeat_heads(const Expr& x, const Expr& q);
// `x` behind the cached positions, if there are any.
Expr after_past(const Expr& past, const Expr& x);

// `bias`, or zero if that is not given, where `allowed`. Minus infinity elsewhere.
Expr close_unless(const Expr& allowed, const Expr& bias, const Expr& q);
// How far each key lies ahead of each query, if `offset` keys come before the first query.
Expr key_lead(const Expr& q, const Expr& k, const Expr& offset);

// The `scale` attribute, or else one over the root of the head size.
float score_scale(const Attributes& attributes, const Expr& q);
// ScaledAttention. The bias need not be given.
Expr attend(const Expr& q, const Expr& k, const Expr& v, const Expr& bias, float scale);

}  // namespace burnish::onnx
