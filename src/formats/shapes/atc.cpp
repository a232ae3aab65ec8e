#include "formats/shapes/atc.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/shapes/scanner.h"
#include "formats/shapes/stated.h"

namespace burnish {
namespace {

// The values for the open sizes, for one tuned shape.
using Group = std::vector<int64_t>;

// Calls read(scanner) for each of the items between semicolons.
template <class Read>
void for_each_item(std::string_view bytes, const std::string& flag, const Read& read) {
  const std::u32string text = decode_text(bytes);
  Scanner scanner(text, flag);
  do {
    read(scanner);
  } while (scanner.accept(';') && !scanner.at_end());
  scanner.expect_end("',' or ';'");
}

InputShapes read_input(Scanner& scanner) {
  InputShapes input = {.name = scanner.name_until(';', "image:1,3,224,224"), .shapes = {{}, {}}};
  const size_t start = scanner.position();
  const bool is_scalar = scanner.at_end() || scanner.sees(';');
  for (bool more = !is_scalar; more; more = scanner.accept(',')) {
    const size_t at = scanner.position();
    const bool is_open = scanner.accept('-');
    const int64_t least = scanner.size();
    if (is_open && least != 1) scanner.fail_at(at, "the only negative size is -1, an open one");
    input.shapes[0].push_back(is_open ? kOpenSize : least);
    input.shapes[1].push_back(!is_open && scanner.accept('~') ? scanner.size()
                                                              : input.shapes[0].back());
  }
  input.is_range = input.shapes[0] != input.shapes[1];
  if (!input.is_range) input.shapes.pop_back();
  if (const std::string fault = find_fault(input); !fault.empty()) scanner.fail_at(start, fault);
  return input;
}

std::vector<Group> read_groups(std::string_view text, const std::string& flag) {
  std::vector<Group> groups;
  for_each_item(text, flag, [&](Scanner& scanner) {
    Group& group = groups.emplace_back();
    do {
      group.push_back(scanner.size());
    } while (scanner.accept(','));
  });
  return groups;
}

size_t count_open(const InputShapes& input) {
  return std::ranges::count(input.shapes[0], kOpenSize);
}

// Each group has a value for every open size of every input, in order.
void fill_in(std::vector<InputShapes>& inputs, const std::vector<Group>& groups,
             const std::string& flag) {
  size_t open = 0;
  for (const InputShapes& input : inputs) open += count_open(input);
  if (open == 0) fail("{} needs --input_shape with -1 for the sizes that it fills in", flag);
  for (const Group& group : groups) {
    if (group.size() == open) continue;
    fail("{}: the group '{}' must have a size for each -1 in --input_shape, which has {}", flag,
         join(group, ","), open);
  }

  size_t first = 0;
  for (InputShapes& input : inputs) {
    if (input.is_range) fail("{} cannot go with a range in --input_shape; use one of them", flag);
    const size_t count = count_open(input);
    if (count == 0) continue;
    input.shapes.assign(groups.size(), Shape(input.shapes[0]));
    for (size_t i = 0; i < groups.size(); ++i) {
      size_t next = first;
      for (int64_t& size : input.shapes[i]) size = size == kOpenSize ? groups[i][next++] : size;
    }
    first += count;
    if (const std::string fault = find_fault(input); !fault.empty()) fail("{}: {}", flag, fault);
  }
}

// Each group serves every input that has open sizes, of which `what` says the meaning.
void fill_in_each(std::vector<InputShapes>& inputs, const std::vector<Group>& groups, size_t open,
                  const std::string& flag, std::string_view what) {
  std::vector<Group> repeated(groups.size());
  for (const InputShapes& input : inputs) {
    if (count_open(input) == 0) continue;
    if (count_open(input) != open || (open == 1 && input.shapes[0][0] != kOpenSize)) {
      fail("{}: '{}' must have -1 for {} alone; for other sizes use --dynamic_dims", flag,
           input.name, what);
    }
    for (size_t i = 0; i < groups.size(); ++i) {
      if (groups[i].size() != open) fail("{}: '{}' is not {}", flag, join(groups[i], ","), what);
      repeated[i].insert(repeated[i].end(), groups[i].begin(), groups[i].end());
    }
  }
  fill_in(inputs, repeated, flag);
}

}  // namespace

std::vector<InputShapes> parse_atc_shapes(const AtcShapes& flags) {
  const auto& [input_shape, batches, images, dims] = flags;
  if (batches.has_value() + images.has_value() + dims.has_value() > 1) {
    fail("give only one of --dynamic_batch_size, --dynamic_image_size and --dynamic_dims");
  }
  std::vector<InputShapes> inputs;
  if (input_shape) {
    for_each_item(*input_shape, "--input_shape",
                  [&](Scanner& scanner) { inputs.push_back(read_input(scanner)); });
  }
  if (batches) {
    const std::string flag = "--dynamic_batch_size";
    std::vector<Group> groups;
    for (const Group& listed : read_groups(*batches, flag)) {
      for (const int64_t batch : listed) groups.push_back({batch});
    }
    fill_in_each(inputs, groups, 1, flag, "the batch size");
  } else if (images) {
    const std::string flag = "--dynamic_image_size";
    fill_in_each(inputs, read_groups(*images, flag), 2, flag, "a height and a width");
  } else if (dims) {
    fill_in(inputs, read_groups(*dims, "--dynamic_dims"), "--dynamic_dims");
  }
  return inputs;
}

std::vector<std::string> parse_out_nodes(std::string_view text) {
  std::vector<std::string> names;
  for_each_item(text, "--out_nodes", [&](Scanner& scanner) {
    if (scanner.at_end() || scanner.sees(';')) scanner.fail_expecting("a name, as in conv:0");
    names.push_back(scanner.text_until(';'));
  });
  return names;
}

}  // namespace burnish
