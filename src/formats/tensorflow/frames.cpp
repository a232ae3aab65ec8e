// TF1's control flow. No node is moved or copied: a body is a Routine over the same network.
#include <algorithm>
#include <iterator>
#include <utility>

#include "formats/tensorflow/rewrites.h"

namespace burnish::tensorflow {
namespace {

bool is(const Vertex& vertex, std::string_view op, size_t inputs) {
  const std::string_view plain = vertex.op.starts_with("Ref") ? vertex.op.substr(3) : vertex.op;
  return plain == op && vertex.inputs.size() == inputs;
}

void append(std::vector<int>& to, const std::vector<int>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

class Frames {
 public:
  explicit Frames(Network& network) : network_(network) {}

  void recover() {
    const int count = network_.size();
    for (const auto step :
         {&Frames::note_merge, &Frames::note_enter, &Frames::note_switch, &Frames::note_exit}) {
      for (int index = 0; index < count; ++index) (this->*step)(index);
    }
    for (const auto& entry : frames_) {
      if (entry.second.condition) make_loop(entry.first, entry.second);
    }
  }

 private:
  // A value that enters the frame. One that no Merge takes is the same in every iteration.
  struct Variable {
    int enter = 0;
    int argument = 0;
    Edge next;
    std::vector<int> switches;
    std::vector<int> exits;
  };

  struct Frame {
    std::vector<Variable*> variables;
    std::optional<Edge> condition;
  };

  Frame& frame_of(const Variable& variable) {
    return frames_[network_[variable.enter].text("frame_name")];
  }

  void add_variable(int enter, int argument, Edge next) {
    Variable& variable = variables_[argument] = {enter, argument, next};
    frame_of(variable).variables.push_back(&variable);
  }

  void note_merge(int index) {
    if (!is(network_[index], "Merge", 2)) return;
    for (const int side : {0, 1}) {
      const Edge enter = network_[index].inputs[side];
      const Edge next = network_[index].inputs[1 - side];
      if (is(network_[enter.vertex], "Enter", 1) && is(network_[next.vertex], "NextIteration", 1) &&
          merged_.insert(enter.vertex).second) {
        add_variable(enter.vertex, index, next);
      }
    }
  }

  void note_enter(int index) {
    if (is(network_[index], "Enter", 1) && !merged_.contains(index)) {
      add_variable(index, index, {index});
    }
  }

  void note_switch(int index) {
    const Vertex& vertex = network_[index];
    if (!is(vertex, "Switch", 2) || !network_.producer(vertex.inputs[1], "LoopCond")) return;
    const auto found = variables_.find(network_.origin(vertex.inputs[0]).vertex);
    if (found == variables_.end()) return;
    found->second.switches.push_back(index);
    frame_of(found->second).condition = vertex.inputs[1];
    switched_[index] = &found->second;
  }

  void note_exit(int index) {
    if (!is(network_[index], "Exit", 1)) return;
    const auto found = switched_.find(network_.origin(network_[index].inputs[0]).vertex);
    if (found != switched_.end()) found->second->exits.push_back(index);
  }

  void make_loop(std::string_view name, const Frame& frame) {
    const int index = network_.add({{name.substr(0, name.rfind("/while_context")), "While"}});
    Vertex& loop = network_[index];
    Routine step = {&network_};
    for (const Variable* variable : frame.variables) {
      const Edge final_value = {index, static_cast<int>(loop.inputs.size())};
      loop.inputs.push_back(network_[variable->enter].inputs[0]);
      append(loop.after, std::exchange(network_[variable->enter].after, {}));
      step.arguments.push_back({variable->argument});
      step.results.push_back(variable->next);
      network_[variable->argument].become(kArgument, {});
      if (variable->next.vertex != variable->enter) network_[variable->next.vertex].op = "Identity";
      for (const int gate : variable->switches) {
        network_[gate].become("Identity", {{variable->argument}});
      }
      for (const int exit : variable->exits) network_[exit].become("Identity", {final_value});
    }
    loop.bodies = {{&network_, step.arguments, {*frame.condition}}, step};
  }

  Network& network_;
  std::map<std::string_view, Frame> frames_;
  // By the vertex that stands for them inside the frame.
  std::map<int, Variable> variables_;
  std::map<int, Variable*> switched_;
  std::set<int> merged_;
};

// A tensor exists only in runs where `predicate` is `side`.
struct Guard {
  Edge predicate;
  int side = 0;

  friend auto operator<=>(const Guard&, const Guard&) = default;
};

using Guards = std::set<Guard>;

class Branches {
 public:
  explicit Branches(Network& network)
      : network_(network), guards_(network.size()), position_(network.size()) {}

  void recover() {
    Routine all = {&network_};
    for (int index = network_.size() - 1; index >= 0; --index) all.effects.push_back(index);
    int position = 0;
    for (const int index : all.schedule()) {
      position_[index] = position++;
      for (const Edge edge : network_[index].inputs) guards_[index].merge(guards_of(edge));
      for (const int vertex : network_[index].after) guards_[index].merge(Guards(guards_[vertex]));
      if (is(network_[index], "Merge", 2)) note_merge(index);
    }
    for (const Choice& choice : choices_) make_if(choice);
  }

 private:
  // Merges that can share one If, since all that they need comes before the first of them.
  struct Choice {
    Edge predicate;
    std::vector<int> merges;
    std::vector<Edge> results[2];
    // What the branches read, and the tensor that each stands for outside them.
    std::map<Edge, Edge> arguments;
    std::vector<int> after;
  };

  std::optional<Edge> predicate_of(int index) const {
    if (!is(network_[index], "Switch", 2)) return std::nullopt;
    return network_.origin(network_[index].inputs[1]);
  }

  Guards guards_of(Edge edge) const {
    Guards guards = guards_[edge.vertex];
    if (const auto predicate = predicate_of(edge.vertex)) guards.insert({*predicate, edge.output});
    return guards;
  }

  void note_merge(int index) {
    const std::vector<Edge>& inputs = network_[index].inputs;
    const Guards second = guards_of(inputs[1]);
    for (const Guard& guard : guards_of(inputs[0])) {
      const Guard opposite = {guard.predicate, 1 - guard.side};
      if ((guard.side != 0 && guard.side != 1) || !second.contains(opposite)) continue;
      guards_[index].erase(guard);
      guards_[index].erase(opposite);
      Choice choice = {guard.predicate, {index}};
      enclose(inputs[0], guard, choice);
      enclose(inputs[1], opposite, choice);
      return join(std::move(choice));
    }
  }

  // Finds the edge of the branch that ends in `result`.
  void enclose(Edge result, const Guard& guard, Choice& choice) {
    choice.results[guard.side] = {result};
    std::set<int> seen;
    for (std::vector<Edge> open = {result}; !open.empty();) {
      const Edge edge = open.back();
      open.pop_back();
      Vertex& vertex = network_[edge.vertex];
      if (!guards_[edge.vertex].contains(guard)) {
        const bool is_gate = predicate_of(edge.vertex) == guard.predicate;
        choice.arguments[edge] = is_gate ? vertex.inputs[0] : edge;
      } else if (seen.insert(edge.vertex).second) {
        open.insert(open.end(), vertex.inputs.begin(), vertex.inputs.end());
        std::erase_if(vertex.after, [&](int earlier) {
          const bool is_inside = guards_[earlier].contains(guard);
          is_inside ? open.push_back({earlier}) : choice.after.push_back(earlier);
          return !is_inside;
        });
      }
    }
  }

  void join(Choice choice) {
    int latest = 0;
    for (const auto& entry : choice.arguments) {
      latest = std::max(latest, position_[entry.second.vertex]);
    }
    for (const int vertex : choice.after) latest = std::max(latest, position_[vertex]);
    Choice*& open = open_[{choice.predicate, guards_[choice.merges[0]]}];
    if (!open || latest >= position_[open->merges[0]]) {
      open = &choices_.emplace_back(std::move(choice));
      return;
    }
    append(open->merges, choice.merges);
    append(open->after, choice.after);
    open->arguments.merge(choice.arguments);
    for (const int side : {0, 1}) open->results[side].push_back(choice.results[side][0]);
  }

  void make_if(const Choice& choice) {
    const std::string_view name = network_[choice.merges[0]].name;
    const int index = network_.add({{name, "If"}, {choice.predicate}, choice.after});
    std::vector<Edge> arguments;
    for (const auto& [inside, outside] : choice.arguments) {
      arguments.push_back(inside);
      network_[index].inputs.push_back(outside);
    }
    network_[index].bodies = {{&network_, arguments, choice.results[1]},
                              {&network_, arguments, choice.results[0]}};
    for (int output = 0; const int merge : choice.merges) {
      network_[merge].become("Identity", {{index, output++}});
    }
  }

  Network& network_;
  std::vector<Guards> guards_;
  std::vector<int> position_;
  std::deque<Choice> choices_;
  std::map<std::pair<Edge, Guards>, Choice*> open_;
};

bool has_merges(const Network& network) {
  for (int index = 0; index < network.size(); ++index) {
    if (is(network[index], "Merge", 2)) return true;
  }
  return false;
}

}  // namespace

void recover_loops(Network& network) {
  std::vector<bool> was_switch(network.size());
  for (int index = 0; index < network.size(); ++index) {
    was_switch[index] = is(network[index], "Switch", 2);
  }
  Frames(network).recover();
  // The Switches of a loop have become Identities, which have one output.
  const auto redirect = [&](Edge& edge) {
    const bool is_old = edge.vertex < std::ssize(was_switch);
    if (is_old && was_switch[edge.vertex] && network[edge.vertex].op == "Identity") edge.output = 0;
  };
  for (int index = 0; index < network.size(); ++index) {
    std::ranges::for_each(network[index].inputs, redirect);
    // What is left of a loop that was cut open must not make a cycle.
    if (is(network[index], "NextIteration", 1)) network[index].inputs.clear();
  }
}

void recover_branches(Network& network) {
  if (has_merges(network)) Branches(network).recover();
}

}  // namespace burnish::tensorflow
