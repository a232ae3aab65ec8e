#include "service/store/saved_models.h"

#include <nlohmann/json.hpp>

#include "service/support/ids.h"

namespace burnish::service {
namespace {

std::string select_saved(std::string_view condition) {
  return cat(
      "SELECT id, name, task, model, path, file, bytes, level, instance_type, engine_version,"
      " speedup, created FROM saved_models WHERE {} ORDER BY serial DESC",
      condition);
}

// Where m-<id> is made, before it gets its name.
fs::path partial_of(const fs::path& outer) {
  return outer.parent_path() / cat(".{}.partial", outer.filename().string());
}

// The original may have a model/ of its own. Whatever of it is in the result's way gets a suffix.
fs::path free_place(const fs::path& folder, const fs::path& name) {
  fs::path place = folder;
  for (auto part = name.begin(); part != name.end();) {
    place /= *part;
    const bool is_folder = ++part != name.end();
    while (fs::exists(place) && !(is_folder && fs::is_directory(place))) place += ".original";
  }
  return place;
}

void copy_files(const fs::path& from, const Listing& listing, const fs::path& to) {
  for (const auto& [name, bytes] : listing.files) {
    const fs::path place = free_place(to, name);
    fs::create_directories(place.parent_path());
    fs::copy_file(from / name, place);
  }
}

}  // namespace

void check_apart(const fs::path& output, const Listing& model) {
  for (const fs::path& folder : model.folders) {
    if (!is_within(output, folder) && !is_within(folder, output)) continue;
    fail(
        "{} overlaps the model's folder, {}; choose another, or give the model a folder of its own",
        output.string(), model.folders[0].string());
  }
}

SavedModels::SavedModels(Home& home, Tasks& tasks) : home_(home), tasks_(tasks) {
  for (const Json& saved : home_.database().rows(select_saved("NOT is_whole"), {})) erase(saved);
}

Json SavedModels::save(const std::string& task) {
  const std::scoped_lock lock(mutex_);
  Database& database = home_.database();
  const Job job = tasks_.completed(task).job;
  if (Json saved = database.row(select_saved("task = ?"), {task}); !saved.is_null()) {
    offline_model(saved);
    return saved;
  }
  if (!fs::exists(job.folder)) refuse(kConflict, "the original model, which is saved too, is gone");

  // Links may have changed since the task was created.
  const fs::path output = home_.places().resolve(job.output_path);
  const Listing original = home_.places().list(job.folder);
  check_apart(output, original);
  const Listing result = home_.places().list(tasks_.result_folder(task));

  const std::string id = new_id();
  const fs::path outer = output / cat("m-{}", new_id());
  const fs::path inner = cat("mv-{}", id);
  const Json shown = tasks_.show(task);
  Json saved = {{"id", id},
                {"task", task},
                {"is_whole", false},
                {"path", (outer / inner).string()},
                {"file", "model/" + job.result},
                {"engine_version", job.engine},
                {"created", time_now()}};
  for (const char* key : {"name", "model", "level", "instance_type", "speedup", "settings"}) {
    saved[key] = shown[key];
  }
  int64_t bytes = 0;
  for (const auto& [name, size] : result.files) bytes += is_within(name, job.result) ? size : 0;
  saved["bytes"] = bytes;

  database.insert("saved_models", saved);
  try {
    copy_files(tasks_.result_folder(task), result, partial_of(outer) / inner / "model");
    copy_files(job.folder, original, partial_of(outer) / inner);
    publish(partial_of(outer), outer);
    database.update("saved_models", id, {{"is_whole", true}});
  } catch (const std::exception&) {
    erase(saved);
    throw;
  }
  return get(id);
}

Json SavedModels::list() { return home_.database().rows(select_saved("is_whole"), {}); }

Json SavedModels::get(const std::string& id) {
  Json saved = home_.database().row(select_saved("is_whole AND id = ?"), {id});
  if (saved.is_null()) refuse(kNotFound, "no optimized model has the id '{}'", id);
  return saved;
}

Json SavedModels::of_task(const std::string& task) {
  Json saved = home_.database().row(select_saved("is_whole AND task = ?"), {task});
  if (!saved.is_null()) return saved;
  tasks_.show(task);
  refuse(kConflict, "the task has not been saved to the repository; save it first");
}

Json SavedModels::settings(const std::string& id) {
  return home_.database().value("SELECT settings FROM saved_models WHERE id = ?", {id});
}

void SavedModels::remove(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  Database& database = home_.database();
  const Json saved = get(id);
  database.transaction([&] {
    const Json service = database.value("SELECT name FROM services WHERE saved_model = ?", {id});
    if (!service.is_null()) {
      refuse(kConflict, "it is deployed as '{}'; delete that service first",
             service.get<std::string>());
    }
    const Json lodger = database.value(
        "SELECT name FROM (SELECT id, name, path FROM saved_models UNION ALL "
        "SELECT id, name, path FROM entries) WHERE id != ? AND instr(path || '/', ?) = 1",
        {id, fs::path(saved["path"].get<std::string>()).parent_path() / ""});
    if (!lodger.is_null()) {
      refuse(kConflict, "'{}' lies in its folder; delete that first", lodger.get<std::string>());
    }
    database.update("saved_models", id, {{"is_whole", false}});
  });
  erase(saved);
}

fs::path SavedModels::offline_model(const Json& saved) const {
  const fs::path path =
      fs::path(saved["path"].get<std::string>()) / saved["file"].get<std::string>();
  fs::path real = home_.places().resolve(path);
  if (!fs::exists(real)) {
    refuse(kConflict,
           "{} is gone; put it back, or delete the optimized model and save its task again",
           path.string());
  }
  return real;
}

void SavedModels::erase(const Json& saved) {
  const fs::path outer = fs::path(saved["path"].get<std::string>()).parent_path();
  try {
    const fs::path real = home_.places().resolve(outer.parent_path()) / outer.filename();
    discard(partial_of(real));
    discard(real);
  } catch (const Error&) {
    // Its root is no longer ours to write in, so the files stay.
  }
  home_.database().change("DELETE FROM saved_models WHERE id = ?", {saved["id"]});
}

}  // namespace burnish::service
