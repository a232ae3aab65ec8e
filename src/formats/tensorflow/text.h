// TensorFlow's .pbtxt files.
#pragma once

#include <string>
#include <string_view>

namespace burnish::tensorflow {

// Whether `bytes` start as text does.
bool is_text_form(std::string_view bytes);

// The binary form of a GraphDef or a SavedModel, with only the fields that the importer reads.
// Errors give the line and column.
std::string to_binary_form(std::string_view text);

}  // namespace burnish::tensorflow
