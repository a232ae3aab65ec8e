// Between a job's options and its source: what the importer is asked, and what it adds to them.
#pragma once

#include "burnish/optimize.h"
#include "formats/imported.h"
#include "optimize/progress.h"

namespace burnish {

ImportOptions import_options(const Options& options);

// Passes on the importer's warnings. Without data or shapes, the model's usual shapes are taken.
// Floats for a uint8 input are cast with a warning, as TensorFlow's users expect of an image.
Options suit_options(Options options, const Graph& graph, const ImportNotes& notes,
                     Progress& progress);

// Puts the importer's steps before the others.
void report_import(const ImportNotes& notes, Report& report);

}  // namespace burnish
