// Random numbers: RandomNormalLike and RandomUniformLike, onto which importers map their relatives.
//
// A node's numbers follow from its `seed` attribute and from how often it has run, so a model with
// seeds repeats itself in every Context. Without a seed, the Context's own entropy and the node's
// `stream` attribute, which importers make unique, take its place.
//
// Outside a Context each node gives the same numbers every time. That is what lets the accuracy
// check and the tuner compare one run with another, whatever was rewritten in between.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "ir/graph.h"

namespace burnish {

// Whether the node, or one in its bodies, draws random numbers. Such a node must run every time:
// it is never folded into a constant or merged with its like.
bool is_random(const Node& node);

// How far the random nodes of one Context have got.
class Draws {
 public:
  // While one lives, the nodes that this thread runs draw from `draws`.
  class Scope {
   public:
    explicit Scope(Draws& draws);
    // Outside a Context, numbers that move on while the scope lives, and are the same in each
    // such scope. A Loop that draws until it is satisfied would never end otherwise.
    Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Draws* outer_;
    std::unique_ptr<Draws> own_;
  };

  // What to seed a generator with for this run of `node`.
  static uint64_t next_key(const Node& node);

 private:
  uint64_t entropy_ = 0;
  std::map<int64_t, uint64_t> runs_;  // By stream.
};

}  // namespace burnish
