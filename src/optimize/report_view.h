// A report in words and tables, which the terminal summary and the page each lay out in their own
// way. Names in it are still raw: each layout escapes them.
#pragma once

#include <string>

#include "burnish/report.h"
#include "optimize/table.h"

namespace burnish {

// The model's file name, without its folder.
std::string title_of(const ModelInfo& info);
// Such as "resnet50.onnx runs 1.42x faster: 31.20 ms -> 21.97 ms".
std::string headline(const Report& report);
// The machine, and how long the job took.
std::string byline(const Report& report);
// Such as "2 threads on AMD EPYC (avx2)".
std::string where_run(const Hardware& hardware);

// With `brief`, it leaves out the steps that found nothing to change.
Table step_table(const Report& report, bool brief);
bool changed_nothing(const StepReport& step);
Table shape_table(const Report& report);
Table operator_table(const Report& report);
Table accuracy_table(const Report& report);
Table layer_table(const Report& report);
// Accuracy, precision, size and data, a line each.
Table fact_table(const Report& report);

}  // namespace burnish
