// Walks routines and spells each of their nodes in the graph's operators. Functions are inlined.
//
// A node that cannot be converted gives faults instead of values, and the walk goes on. So what the
// outputs do not need is no error, and all that they do need can be listed at once.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "formats/tensorflow/call.h"

namespace burnish::tensorflow {

struct Fault {
  // Empty if the operator is unknown.
  std::string what;
  // Null if the fault only gathers its causes.
  const Vertex* vertex = nullptr;
  // Whether the model is bad, rather than beyond us.
  bool is_error = false;
  std::vector<int> causes;
};

// The value of a VariableV2 or a VarHandleOp. Throws if there is none.
using VariableReader = std::function<Tensor(const Vertex&)>;

class Converter {
 public:
  // Constants may view the model's bytes, which `owner` keeps alive.
  Converter(Library& library, std::shared_ptr<const void> owner, VariableReader variables)
      : library_(library), owner_(std::move(owner)), variables_(std::move(variables)) {}

  // Appends `routine` to `graph`. Returns its results.
  Items run(const Routine& routine, const Items& arguments, Graph& graph);

  // The bodies of a While, an If or a Case. TF2 has them in functions, which `attributes` name.
  std::vector<const Routine*> bodies(const Vertex& vertex,
                                     std::initializer_list<std::string_view> attributes);

  Item add_fault(Fault fault);
  // The faults among `items` as one, or nothing.
  std::optional<Item> gather_faults(const Items& items);
  // All that lies behind the faults among `items`, in the order in which it was met. Assignments to
  // variables always count, as no output need depend on them.
  std::vector<const Fault*> faults_behind(const Items& items) const;

  // The debugging and training nodes that were left out.
  const std::set<const Vertex*>& stripped() const { return stripped_; }

 private:
  Items convert(Call& call);
  Items convert_known(Call& call);
  Items refuse_assignment(const Call& call);

  Library& library_;
  std::shared_ptr<const void> owner_;
  VariableReader variables_;
  std::vector<Fault> faults_;
  std::map<const Vertex*, int> assignments_;
  std::set<const Vertex*> stripped_;
  // The calls, loops and branches that the walk is inside of.
  std::vector<const Vertex*> open_;
  int64_t steps_ = 0;
};

// Whether nodes of this kind change a variable.
bool is_assignment(std::string_view op);
bool is_variable(std::string_view op);

// Evaluates the nodes from `first` on that need no input of the graph, if that is cheap. Shapes and
// axes are then known to the nodes that follow, and weights are in the graph's order of axes.
void fold_constants(Graph& graph, size_t first);

// In control.cpp. Their inputs may be faults.
Items convert_if(Converter& converter, Call& call);
Items convert_case(Converter& converter, Call& call);
Items convert_while(Converter& converter, Call& call);

}  // namespace burnish::tensorflow
