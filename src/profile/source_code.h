// From the stack traces that exporters leave to the user's own lines, with their text.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/profile.h"
#include "ir/graph.h"

namespace burnish {

// Innermost first, and without text. It reads the tracer's "file(12): function" lines and Python's
// tracebacks, and skips all else.
std::vector<SourceLine> parse_stack(std::string_view stack);

// Whether it belongs to an installed package, which its user would rather not edit.
bool is_library_file(std::string_view path);

inline bool same_line(const SourceLine& a, const SourceLine& b) {
  return !a.file.empty() && a.line == b.line && a.file == b.file;
}

// "net.py:12", without the folder. Empty if no line is known.
std::string short_place(const SourceLine& line);

class SourceCode {
 public:
  // Takes the place of the file on disk.
  void provide(const std::string& path, std::string_view text);

  NodeOrigin resolve(const Origin& origin);
  // With the nodes that do the main work first. Never empty.
  std::vector<NodeOrigin> resolve(const Graph& graph, const Node& node);

  // Empty if it is not at hand. A model may name any path, so only Python files are ever opened.
  const std::vector<std::string>& lines_of(const std::string& path);

 private:
  std::map<std::string, std::vector<std::string>> files_;
  std::map<std::string, std::vector<SourceLine>> stacks_;
};

}  // namespace burnish
