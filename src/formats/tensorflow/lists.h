// TensorArrays and TensorLists. Most are only cut from a tensor and read, or filled by a loop and
// stacked, and never exist at run time. The others become sequences.
#pragma once

#include "formats/tensorflow/call.h"

namespace burnish::tensorflow {

// Follows a blank list through a loop's body, to learn whether each iteration just writes its own
// item. The Loop can then stack the items itself.
struct ListWatch {
  // The int32 number of the iteration.
  ValueId step = kNoValue;
  // How often the list, or one made from it, was looked at.
  int uses = 0;
  // What was written at `step`, and the list that this made.
  ValueId item = kNoValue;
  ValueId result = kNoValue;
};

inline void note_use(const Item& item) {
  if (item.watch) ++item.watch->uses;
}

// `list` with other contents.
Item refilled(Item list, Item::Kind kind, ValueId id);

// The type of the items of a list that is not blank.
Type item_type(const Graph& graph, const Item& list);

// `list` as a later one of the kinds. Items that were never written are zeros of type `item`, and
// empty along its open axes.
Item promote(Call& call, const Item& list, Item::Kind kind, const Type& item);

// The blank `list` with `items`, which are stacked, written from its start.
Item filled(Call& call, const Item& list, const Expr& items);

}  // namespace burnish::tensorflow
