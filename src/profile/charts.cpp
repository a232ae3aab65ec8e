#include "profile/charts.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/format.h"
#include "optimize/page.h"
#include "optimize/words.h"
#include "profile/profile_view.h"
#include "profile/source_code.h"

namespace burnish {
namespace {

constexpr double kWidth = 1080;
constexpr double kLeft = 70;
constexpr double kRight = kWidth - 20;
// Narrower marks cannot be seen, and a loop may have thousands.
constexpr double kThinnest = 0.25;

// Okabe and Ito's, which colour-blind readers tell apart. The dearest operator types get them.
constexpr std::string_view kColours[] = {"#0072b2", "#e69f00", "#009e73",
                                         "#cc79a7", "#56b4e9", "#d55e00"};
constexpr std::string_view kGrey = "#8c959f";

std::string_view colour_of(const Profile& profile, const std::string& op) {
  const auto& types = profile.operator_types;
  const size_t rank = std::ranges::find(types, op, &TimeTotal::name) - types.begin();
  return rank < std::size(kColours) ? kColours[rank] : kGrey;
}

std::string legend(const Profile& profile) {
  std::string html;
  for (size_t i = 0; i < std::min(profile.operator_types.size(), std::size(kColours) + 1); ++i) {
    const std::string& op = profile.operator_types[i].name;
    html += cat("<span><b style=\"color: {}\">\u25a0</b> {}</span> ", colour_of(profile, op),
                i < std::size(kColours) ? escaped(op) : "Others");
  }
  return cat("<p class=\"legend\">{}</p>\n", html);
}

std::string svg(std::string_view name, double height, const std::string& marks) {
  return cat(
      "<svg id=\"{0}\" role=\"img\" aria-label=\"{0}\" viewBox=\"0 0 {1} {2}\">\n{3}</svg>\n", name,
      kWidth, height, marks);
}

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return cat("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor,
             escaped(text));
}

std::string rule(double x1, double y1, double x2, double y2) {
  return cat("<line x1=\"{:.1f}\" y1=\"{:.1f}\" x2=\"{:.1f}\" y2=\"{:.1f}\"/>\n", x1, y1, x2, y2);
}

std::string box(double x, double y, double width, double height, std::string_view colour,
                std::string_view tip) {
  // A hairline between neighbours, where there is room for one.
  return cat(
      "<rect x=\"{:.2f}\" y=\"{:.1f}\" width=\"{:.2f}\" height=\"{:.1f}\" fill=\"{}\">"
      "<title>{}</title></rect>\n",
      x, y, width > 2 ? width - 0.7 : width, height, colour, escaped(tip));
}

std::string tip_of(const KernelProfile& kernel, double ms) {
  return cat("{} {}\n{}\n{}, {:.1f} GFLOP/s, {:.1f} GB/s\n{}", kernel.op, kernel.name(),
             kernel.shapes, milliseconds(ms), kernel.gflops(), kernel.gbps(),
             short_place(kernel.origins[0].line()));
}

// 1, 2 or 5 times a power of ten, for about eight ticks.
double tick_step(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 8)));
  const double ratio = range / 8 / power;
  return power * (ratio > 5 ? 10 : ratio > 2 ? 5 : 2);
}

// Whole decades, mapped onto pixels.
struct LogAxis {
  LogAxis(double least, double most, double from, double to)
      : first(static_cast<int>(std::floor(std::log10(least)))),
        last(static_cast<int>(std::floor(std::log10(most))) + 1),
        from(from),
        to(to) {}

  double at_decade(double decade) const {
    return from + (to - from) * (decade - first) / (last - first);
  }
  double operator()(double value) const { return at_decade(std::log10(value)); }

  int first;
  int last;
  double from;
  double to;
};

std::string module_rows(const Profile& profile, double scale, double& y) {
  constexpr int kMostRows = 3;
  constexpr int kDeepest = 8;
  constexpr double kLetterWidth = 7;
  std::string marks;
  size_t above = 1;
  for (int depth = 1, rows = 0; depth <= kDeepest && rows < kMostRows; ++depth) {
    // A level that divides nothing further says nothing.
    const std::vector<ModuleSpan> spans = module_spans(profile, depth);
    if (spans.size() <= above) continue;
    above = spans.size();
    if (rows++ == 0) marks += label(kLeft - 8, y + 14, "end", "Modules");
    for (const ModuleSpan& span : spans) {
      const double ms = span.end_ms - span.start_ms;
      const double x = kLeft + span.start_ms * scale;
      if (ms * scale < kThinnest) continue;
      marks += box(x, y, ms * scale, 19, "#8884", cat("{}\n{}", span.name, milliseconds(ms)));
      const std::string last = span.name.substr(span.name.rfind('.') + 1);
      for (const std::string& name : {span.name, last}) {
        if (kLetterWidth * static_cast<double>(name.size()) + 6 > ms * scale) continue;
        marks += label(x + 4, y + 14, "start", name);
        break;
      }
    }
    y += 21;
  }
  return marks;
}

}  // namespace

std::string timeline_chart(const Profile& profile) {
  constexpr double kRow = 36;
  if (profile.timeline.empty()) return "";
  const double length = profile.timeline.back().start_ms + profile.timeline.back().ms;
  if (length <= 0) return "";
  const double scale = (kRight - kLeft) / length;
  double y = 0;
  std::string marks = module_rows(profile, scale, y);

  const int64_t most =
      std::ranges::max(profile.timeline, {}, &TimelineEvent::live_bytes).live_bytes;
  const double bottom = y + kRow + (most > 0 ? kRow + 4 : 0);
  marks += label(kLeft - 8, y + 22, "end", "Kernels");
  if (most > 0) marks += label(kLeft - 8, bottom - 14, "end", "Memory");
  double drawn = 0;
  for (const TimelineEvent& event : profile.timeline) {
    const double x = kLeft + event.start_ms * scale;
    const double width = std::max(event.ms * scale, kThinnest);
    if (width == kThinnest && x < drawn) continue;
    drawn = x + width;
    const KernelProfile& kernel = profile.kernels[event.kernel];
    marks += box(x, y, width, kRow, colour_of(profile, kernel.op), tip_of(kernel, event.ms));
    if (event.live_bytes == 0) continue;
    const double height = kRow * static_cast<double>(event.live_bytes) / static_cast<double>(most);
    marks += box(x, bottom - height, width, height, "#8888", byte_count(event.live_bytes));
  }

  const double step = tick_step(length);
  for (int tick = 0; tick * step <= length; ++tick) {
    const double x = kLeft + tick * step * scale;
    marks += rule(x, bottom, x, bottom + 6) +
             label(x, bottom + 19, "middle", cat("{:g} ms", tick * step));
  }
  return svg("timeline", bottom + 26, marks) + legend(profile);
}

std::string roofline_chart(const Profile& profile) {
  constexpr double kTop = 14;
  constexpr double kBottom = 290;
  constexpr double kLeastShare = 5e-4;
  const auto& [peak, bandwidth] = profile.limits;
  const double total = profile.kernel_ms();
  const double ridge = peak / bandwidth;

  std::vector<const KernelProfile*> shown;
  std::vector<double> intensities = {ridge / 10, ridge * 2};
  std::vector<double> speeds = {peak / 10, peak * 1.3};
  for (const KernelProfile& kernel : profile.kernels) {
    if (kernel.gflops() <= 0 || kernel.bytes <= 0 || kernel.ms < kLeastShare * total) continue;
    shown.push_back(&kernel);
    intensities.push_back(kernel.flops / kernel.bytes);
    speeds.push_back(kernel.gflops());
  }
  if (shown.empty() || !std::isnormal(ridge)) return "";
  const LogAxis x(std::ranges::min(intensities), std::ranges::max(intensities), kLeft, kRight);
  const LogAxis y(std::ranges::min(speeds), std::ranges::max(speeds), kBottom, kTop);

  std::string marks;
  for (int decade = x.first; decade <= x.last; ++decade) {
    const double at = x.at_decade(decade);
    marks += rule(at, kTop, at, kBottom) +
             label(at, kBottom + 16, "middle", cat("{:g}", std::pow(10, decade)));
  }
  for (int decade = y.first; decade <= y.last; ++decade) {
    const double at = y.at_decade(decade);
    marks += rule(kLeft, at, kRight, at) +
             label(kLeft - 8, at + 4, "end", cat("{:g}", std::pow(10, decade)));
  }
  marks += label((kLeft + kRight) / 2, kBottom + 34, "middle", "Operations per byte");
  marks += cat("<g transform=\"rotate(-90)\">{}</g>",
               label(-(kTop + kBottom) / 2, 16, "middle", "GFLOP/s"));

  const double foot = std::max(std::pow(10, x.first), std::pow(10, y.first) / bandwidth);
  marks += cat("<polyline class=\"roof\" points=\"{:.1f},{:.1f} {:.1f},{:.1f} {:.1f},{:.1f}\"/>\n",
               x(foot), y(foot * bandwidth), x(ridge), y(peak), kRight, y(peak));
  marks += label(kRight - 6, y(peak) - 6, "end", cat("{:.0f} GFLOP/s", peak));
  marks += label(x(ridge / 2) - 8, y(peak / 2) - 6, "end", cat("{:.1f} GB/s", bandwidth));

  std::ranges::stable_sort(shown, std::greater(), &KernelProfile::ms);
  for (const KernelProfile* kernel : shown) {
    marks += cat(
        "<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{:.1f}\" fill=\"{}\"><title>{}</title></circle>\n",
        x(kernel->flops / kernel->bytes), y(kernel->gflops()),
        2 + 18 * std::sqrt(kernel->ms / total), colour_of(profile, kernel->op),
        escaped(tip_of(*kernel, kernel->ms)));
  }
  return svg("roofline", kBottom + 42, marks) + legend(profile) +
         "<p class=\"quiet\">Larger circles take longer. Caches, narrow types and Winograd's "
         "method can lift one above the roof. Copies are left out.</p>\n";
}

}  // namespace burnish
