#include "burnish/optimize.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <utility>

#include "bindings.h"
#include "formats/shapes/stated.h"
#include "optimize/exported/by_parts.h"
#include "optimize/exported/result_folder.h"
#include "profile/profiler.h"

namespace burnish::python {
namespace {

// Runs `job` without the GIL. Signals are handled whenever it reports progress, so Ctrl-C stops it.
template <class Job, class Subject>
auto run_job(const Job& job, const Subject& source, Options options, nb::handle progress) {
  options.progress = [progress](int percent, std::string_view phase) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    progress(percent, to_str(phase));
  };
  options.notice = [progress](Notice kind, std::string_view message) {
    const nb::gil_scoped_acquire gil;
    progress.attr(kind == Notice::kNote ? "note" : "warn")(to_str(message));
  };
  const nb::gil_scoped_release released;
  return job(source, options);
}

template <class Subject>
Profile profile_of(const Subject& subject, const Options& options, nb::handle progress) {
  const auto job = [](const Subject& own, const Options& given) { return profile(own, given); };
  return run_job(job, subject, options, progress);
}

// Copies of the holder may come and go without the GIL.
std::shared_ptr<nb::object> hold(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

// `next` gives a Sample, or None at the end.
void set_calib_data(Options& options, nb::object next) {
  options.calib_data = [held = hold(std::move(next))] {
    const nb::gil_scoped_acquire gil;
    return nb::cast<std::optional<Sample>>((*held)());
  };
}

void set_metric(Options& options, nb::object metric) {
  options.metric = [held = hold(std::move(metric))](const Model& model) {
    const nb::gil_scoped_acquire gil;
    return nb::cast<double>((*held)(nb::cast(model, nb::rv_policy::copy)));
  };
}

void bind_arguments(nb::module_& module) {
  const auto in_memory = [](std::optional<Framework> framework) {
    return [framework](const nb::bytes& bytes) {
      return Source::memory({bytes.c_str(), bytes.size()}, framework);
    };
  };
  nb::class_<Source>(module, "Source")
      .def_static("file", [](const nb::bytes& path) { return Source(from_bytes(path)); })
      .def_static("memory", in_memory(std::nullopt), nb::keep_alive<0, 1>())
      .def_static("onnx", in_memory(Framework::kOnnx), nb::keep_alive<0, 1>())
      .def_static("graph_def", in_memory(Framework::kTensorFlow), nb::keep_alive<0, 1>());

  nb::class_<Sample>(module, "Sample")
      .def(nb::init<std::vector<Tensor>, std::vector<std::string>>());
  module.def(
      "read_samples", [](const nb::bytes& path) { return read_samples(from_bytes(path)); },
      WithoutGil());

  const nb::class_<InputShapes> input_shapes(module, "InputShapes");
  module.def("parse_tensor_info", [](const nb::bytes& text) {
    return parse_tensor_info({text.c_str(), text.size()});
  });
  module.def("names_tensor_info_file", [](const nb::bytes& value) {
    return names_tensor_info_file({value.c_str(), value.size()});
  });
  module.def("read_tensor_info",
             [](const nb::bytes& path) { return read_tensor_info(from_bytes(path)); });

  nb::class_<Options>(module, "Options")
      .def(nb::new_([](std::string_view level, std::string_view device, const nb::bytes& bank) {
        return Options{
            .level = parse_level(level), .device = parse_device(device), .bank = from_bytes(bank)};
      }))
      .def_rw("inputs", &Options::inputs)
      .def_rw("outputs", &Options::outputs)
      .def("set_weights",
           [](Options& options, const nb::bytes& path) { options.weights = from_bytes(path); })
      .def_rw("signature", &Options::signature)
      .def_rw("tags", &Options::tags)
      .def_rw("test_data", &Options::test_data)
      .def_rw("shapes", &Options::shapes)
      .def_rw("max_error", &Options::max_error)
      .def_rw("max_drop", &Options::max_drop)
      .def("set_metric", &set_metric)
      .def("set_calib_data", &set_calib_data)
      .def("set_calib_path",
           [](Options& options, const nb::bytes& path) {
             options.calib_data = stream_samples(from_bytes(path));
           })
      .def("set_calibration",
           [](Options& options, std::string_view name) {
             options.calibration = parse_calibration(name);
           })
      .def("set_python",
           [](Options& options, const nb::bytes& path) { options.python = from_bytes(path); })
      .def_rw("trust_code", &Options::trust_code)
      .def_rw("budget", &Options::budget)
      .def_rw("threads", &Options::threads)
      .def_rw("disabled_passes", &Options::disabled_passes);
}

// `answer` takes and gives a list of bytes.
Exporter exporter_of(nb::object answer) {
  return [held = hold(std::move(answer))](const Message& request) {
    const nb::gil_scoped_acquire gil;
    nb::list strings;
    for (const std::string& each : request) strings.append(nb::bytes(each.data(), each.size()));
    Message reply;
    for (const nb::handle each : (*held)(strings)) {
      reply.push_back(from_bytes(nb::cast<nb::bytes>(each)));
    }
    return reply;
  };
}

struct HeldExport {
  std::shared_ptr<const Export> exported;
};

void bind_exports(nb::module_& module) {
  module.def("needs_export", [](const nb::bytes& path) { return needs_export(from_bytes(path)); });
  nb::class_<HeldExport>(module, "Export")
      .def_static("make",
                  [](const nb::bytes& path, const Options& options, nb::object answer,
                     nb::handle progress) {
                    const auto make = [exporter = exporter_of(std::move(answer))](
                                          const std::string& file, const Options& own) {
                      return HeldExport{Export::make(file, own, exporter)};
                    };
                    return run_job(make, from_bytes(path), options, progress);
                  })
      .def("inspect", [](const HeldExport& held) { return held.exported->describe(); })
      .def("profile",
           [](const HeldExport& held, const Options& options, nb::handle progress) {
             const auto job = [](const Export& exported, const Options& own) {
               return run_profile(exported.open(own), own);
             };
             return run_job(job, *held.exported, options, progress);
           })
      .def("run",
           [](const HeldExport& held, const Options& options, bool tunes, nb::handle progress) {
             const auto job = [tunes](const Export& exported, const Options& own) {
               return tunes ? optimize_by_parts(exported, own) : convert_by_parts(exported, own);
             };
             Assembly result = run_job(job, *held.exported, options, progress);
             return std::pair(std::move(result.models), std::move(result.report));
           });
  module.def("write_result_folder", [](const nb::bytes& path, nb::handle fill) {
    write_result_folder(from_bytes(path), [&](const std::string& folder) {
      fill(nb::bytes(folder.data(), folder.size()));
    });
  });
}

void bind_results(nb::module_& module) {
  nb::class_<ModelInfo>(module, "ModelInfo")
      .def("to_json", [](const ModelInfo& info) { return to_str(info.to_json()); })
      .def("to_text", [](const ModelInfo& info) { return to_str(info.to_text()); });
  nb::class_<Report>(module, "Report")
      .def("to_json", [](const Report& report) { return to_str(report.to_json()); })
      .def("to_text", [](const Report& report) { return to_str(report.to_text()); })
      .def("to_html", [](const Report& report) { return to_str(report.to_html()); })
      .def_prop_ro("bank", [](const Report& report) { return to_str(report.config.bank); })
      .def_prop_ro("warnings",
                   [](const Report& report) { return to_strs(report.diagnosis.warnings); });
  nb::class_<Profile>(module, "Profile")
      .def("to_json", [](const Profile& profile) { return to_str(profile.to_json()); })
      .def("to_text", [](const Profile& profile) { return to_str(profile.to_text()); })
      .def("to_html", [](const Profile& profile) { return to_str(profile.to_html()); })
      .def("to_trace", [](const Profile& profile) { return to_str(profile.to_trace()); })
      .def_prop_ro("warnings", [](const Profile& profile) { return to_strs(profile.warnings); });
}

}  // namespace

void bind_optimize(nb::module_& module) {
  bind_arguments(module);
  bind_results(module);
  bind_exports(module);
  module.def("optimize", [](const Source& source, const Options& options, nb::handle progress) {
    Optimized result = run_job(optimize, source, options, progress);
    return std::pair(std::move(result.model), std::move(result.report));
  });
  module.def("convert", [](const Source& source, const Options& options, nb::handle progress) {
    return run_job(convert, source, options, progress);
  });
  module.def("profile", &profile_of<Source>);
  module.def("profile", &profile_of<Model>);
  module.def("inspect", &inspect, WithoutGil());
}

}  // namespace burnish::python
