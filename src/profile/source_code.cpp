#include "profile/source_code.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "base/text.h"
#include "ops/lowered.h"

namespace burnish {
namespace {

constexpr size_t kMaxFileBytes = 4 << 20;
constexpr size_t kMaxFrames = 64;
constexpr size_t kNowhere = std::string_view::npos;

// Python ends a line at LF, CRLF or CR.
std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  }
  return lines;
}

// `rest` is the line's number, `separator`, and the function's name if there is one.
std::optional<SourceLine> make_frame(std::string_view file, std::string_view rest,
                                     std::string_view separator) {
  int line = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), line);
  rest.remove_prefix(end - rest.data());
  if (error != std::errc() || line < 1 || file.empty()) return std::nullopt;
  if (!rest.empty() && !rest.starts_with(separator)) return std::nullopt;
  rest.remove_prefix(std::min(rest.size(), separator.size()));
  return SourceLine{std::string(file), line, std::string(rest)};
}

// File "net.py", line 12, in forward
std::optional<SourceLine> parse_traceback_frame(std::string_view text) {
  constexpr std::string_view kStart = "File \"";
  constexpr std::string_view kMiddle = "\", line ";
  if (!text.starts_with(kStart)) return std::nullopt;
  text.remove_prefix(kStart.size());
  const size_t middle = text.rfind(kMiddle);
  if (middle == kNowhere) return std::nullopt;
  return make_frame(text.substr(0, middle), text.substr(middle + kMiddle.size()), ", in ");
}

// net.py(12): forward
std::optional<SourceLine> parse_tracer_frame(std::string_view text) {
  const size_t close = text.rfind("): ");
  const size_t open = close == kNowhere ? kNowhere : text.rfind('(', close);
  if (open == kNowhere) return std::nullopt;
  return make_frame(text.substr(0, open), text.substr(open + 1), "): ");
}

bool is_machinery(const SourceLine& frame) {
  constexpr std::string_view kPlaces[] = {"-packages/torch/", "/torch/nn/", "/_exporter/",
                                          "<eval_with_key>", "<frozen "};
  return std::ranges::any_of(kPlaces, [&](auto place) { return has_part(frame.file, place); });
}

// Whether `origin` is the node that the kernel for `node` is mainly about.
bool leads(const NodeOrigin& origin, const Node& node) {
  constexpr std::string_view kProducts[] = {"Conv", "MatMul", "Gemm", "InnerProduct"};
  const std::string_view op = origin.op;
  if (!is_lowered(node.op)) return op == node.op;
  return node.op.ends_with(op) ||
         std::ranges::any_of(kProducts, [&](auto product) { return has_part(op, product); });
}

}  // namespace

std::vector<SourceLine> parse_stack(std::string_view stack) {
  std::vector<SourceLine> traced;
  std::vector<SourceLine> printed;
  for (const std::string_view line : split_lines(stack)) {
    if (auto frame = parse_traceback_frame(trimmed(line))) {
      printed.push_back(std::move(*frame));
    } else if (auto other = parse_tracer_frame(line)) {
      traced.push_back(std::move(*other));
    }
  }
  // A traceback quotes code, which may look like the tracer's frames.
  std::ranges::reverse(printed);
  std::vector<SourceLine> frames = printed.empty() ? std::move(traced) : std::move(printed);
  std::erase_if(frames, is_machinery);
  frames.resize(std::min(frames.size(), kMaxFrames));
  return frames;
}

bool is_library_file(std::string_view path) {
  return has_part(path, "/site-packages/") || has_part(path, "/dist-packages/");
}

std::string short_place(const SourceLine& line) {
  if (line.file.empty()) return "";
  return cat("{}:{}", line.file.substr(line.file.rfind('/') + 1), line.line);
}

void SourceCode::provide(const std::string& path, std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string>& lines = files_[path] = {};
  for (const std::string_view line : split_lines(text)) {
    std::string& shown = lines.emplace_back();
    for (const char letter : line)
      shown.append(letter == '\t' ? 4 : 1, letter == '\t' ? ' ' : letter);
  }
}

const std::vector<std::string>& SourceCode::lines_of(const std::string& path) {
  if (const auto known = files_.find(path); known != files_.end()) return known->second;
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  if (real.extension() == ".py" && std::filesystem::file_size(real, error) <= kMaxFileBytes) {
    try {
      provide(path, MappedFile::open(real)->bytes());
    } catch (const Error&) {
      // Its lines are still named, only without their text.
    }
  }
  return files_[path];
}

NodeOrigin SourceCode::resolve(const Origin& origin) {
  const auto [entry, is_new] = stacks_.try_emplace(origin.stack);
  if (is_new) {
    for (SourceLine& frame : entry->second = parse_stack(origin.stack)) {
      const std::vector<std::string>& lines = lines_of(frame.file);
      if (frame.line <= std::ssize(lines)) frame.text = trimmed(lines[frame.line - 1]);
    }
  }
  return {origin.node, origin.op, origin.module, entry->second};
}

std::vector<NodeOrigin> SourceCode::resolve(const Graph& graph, const Node& node) {
  std::vector<NodeOrigin> origins;
  for (const Origin& origin : node.origins) origins.push_back(resolve(origin));
  if (origins.empty()) {
    const ValueId output = node.outputs.empty() ? kNoValue : node.outputs[0];
    origins.push_back({output == kNoValue ? node.op : graph[output].name, node.op});
  }
  std::stable_partition(origins.begin(), origins.end(),
                        [&](const auto& origin) { return leads(origin, node); });
  return origins;
}

}  // namespace burnish
