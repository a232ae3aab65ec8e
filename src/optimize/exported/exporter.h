// The way to PyTorch's exporters: the Python code in python/burnish/_exporter, which answers
// requests. The Python package calls it directly. All else runs it in the user's interpreter, from
// a copy that is built into Burnish.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace burnish {

// JSON, and then the .npy tensors that it refers to by index.
using Message = std::vector<std::string>;
using Exporter = std::function<Message(const Message&)>;

// A process that lasts as long as the result. An empty `python` means python3. `tick` is called
// while an answer is awaited, and may throw.
Exporter start_exporter(const std::string& python, std::function<void()> tick);

}  // namespace burnish
