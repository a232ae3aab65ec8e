// Telling what a file is when it is not what it should be, so that the error can name the cure.
#pragma once

#include <optional>
#include <string_view>

#include "burnish/source.h"

namespace burnish {

struct FileKind {
  // Completes "the file is ...".
  std::string_view description;
  // What to do when a model was expected.
  std::string_view cure;
  // A model, which Burnish reads only if `framework` is set.
  bool is_model = false;
  // What is left of a failed download or save. The cure then holds whatever was expected.
  bool is_stand_in = false;
  // Text with no telling word in it, which may yet be a model in a text format.
  bool is_plain_text = false;
  std::optional<Framework> framework;
  // What only PyTorch can open.
  bool is_pytorch = false;
};

// By the first few kilobytes. UTF-16 does not count.
bool is_text(std::string_view bytes);

// Looks at the first few kilobytes only. Gives nothing for ONNX, and for what it does not know.
std::optional<FileKind> identify(std::string_view bytes);

}  // namespace burnish
