// The one way in for other people's formats: tells which it is, and calls its importer.
#pragma once

#include "burnish/source.h"
#include "formats/imported.h"

namespace burnish {

// By its name in any case, or its number in ATC.
std::optional<Framework> framework_named(std::string_view name);
// "0 (Caffe), 3 (TensorFlow) or ...".
std::string list_frameworks();
// In lower case, as the service spells them.
std::string format_name(Framework framework);
std::vector<std::string> format_names();

// What a file's name suggests.
struct FileName {
  Framework framework = Framework::kOnnx;
  // Not the model, but a file that goes with one, such as its weights.
  bool is_companion = false;
};
std::optional<FileName> read_file_name(const std::string& path);
// Whether it is the file that makes its folder a SavedModel.
bool is_saved_model_file(const std::string& path);

// What the source states, or else what its contents say, or else its suffix.
Framework framework_of(const Source& source, const ImportOptions& options = {});

// Throws Error if the source is no whole, valid model, or if an option is for another format. What
// is unsupported is listed in the result.
ImportedModel import_model(const Source& source, const ImportOptions& options = {});

// The same without the graph, for which a Caffe model needs no weights.
SourceInfo describe_model(const Source& source, const ImportOptions& options = {});

// Throws if `options` set what only another format has. `framework` is absent for an offline model.
void check_options_suit(std::optional<Framework> framework, const ImportOptions& options);

}  // namespace burnish
