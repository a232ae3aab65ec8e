#include "service/store/catalog.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "formats/import.h"
#include "optimize/words.h"
#include "service/store/formats.h"
#include "service/support/ids.h"
#include "service/support/json.h"

namespace burnish::service {
namespace {

std::string select_entries(std::string_view condition) {
  return cat(
      "SELECT id, name, version, source, path, uploaded, format, files, bytes, created "
      "FROM entries WHERE kind = ?1 AND {} ORDER BY serial DESC",
      condition);
}

constexpr std::string_view kByName = "name = ?2 AND (?3 IS NULL OR version = ?3)";

Json or_null(const std::optional<std::string>& text) { return text ? Json(*text) : Json(); }

std::string as_source(const Json& value) {
  std::string source = lowercase(as_text(value));
  if (source != "imported" && source != "trained") fail("must be imported or trained");
  return source;
}

// People pack and upload a model's folder rather than its files.
fs::path innermost_folder(fs::path folder) {
  while (true) {
    std::vector<fs::path> inside;
    for (const fs::path& path : fs::directory_iterator(folder)) {
      if (path.filename() != ".DS_Store") inside.push_back(path);
    }
    if (inside.size() != 1 || !fs::is_directory(inside[0])) return folder;
    folder = inside[0];
  }
}

}  // namespace

std::string Catalog::plural() const { return kind_ == Kind::kModels ? "models" : "datasets"; }

std::string Catalog::noun() const { return kind_ == Kind::kModels ? "model" : "data set"; }

Json Catalog::add(const Json& request) {
  expect_keys(request, {"name", "version", "source", "path"});
  Json entry = label(request);
  entry["uploaded"] = false;
  field(request, "path", [&](const Json& value) {
    const fs::path real = home_.places().find(as_text(value));
    if (visible(real.string()) != real) fail("must be one line of UTF-8");
    if (fs::is_directory(real)) return describe_files(entry, real, home_.places().list(real));

    // A download cache links a well-named file to a nameless one, so the link's place counts.
    const fs::path given = as_text(value);
    const fs::path folder =
        given.is_absolute() ? home_.places().resolve(given.parent_path()) : real.parent_path();
    const fs::path name = (given.is_absolute() ? given : real).filename();
    if (is_saved_model_file(name)) {
      return describe_files(entry, folder, home_.places().list(folder));
    }
    describe_files(entry, folder, {{{name, static_cast<int64_t>(fs::file_size(real))}}});
  });
  return insert(std::move(entry));
}

Json Catalog::add_upload(const Json& request, fs::path folder) {
  expect_keys(request, {"name", "version", "source"});
  Json entry = label(request);
  folder = innermost_folder(std::move(folder));
  blaming("file", [&] { describe_files(entry, folder, home_.places().list(folder)); });

  const fs::path kept = home_.uploads() / entry["id"].get<std::string>();
  entry["uploaded"] = true;
  entry["path"] = kept.string();
  try {
    publish(folder, kept);
    return insert(std::move(entry));
  } catch (const std::exception&) {
    discard(kept);
    throw;
  }
}

Json Catalog::list(const std::optional<std::string>& source) {
  const Json wanted = source ? blaming("source", [&] { return Json(as_source(*source)); }) : Json();
  return home_.database().rows(select_entries("(?2 IS NULL OR source = ?2)"), {plural(), wanted});
}

Json Catalog::get(const std::string& id) {
  Json entry = home_.database().row(select_entries("id = ?2"), {plural(), id});
  if (entry.is_null()) refuse(kNotFound, "no {} has the id '{}'", noun(), id);
  return entry;
}

Json Catalog::find(const std::string& name, const std::optional<std::string>& version) {
  Database& database = home_.database();
  Json entry =
      database.row(select_entries(kByName) + " LIMIT 1", {plural(), name, or_null(version)});
  if (!entry.is_null()) return entry;
  std::vector<std::string> versions;
  for (const Json& other : database.rows(select_entries(kByName), {plural(), name, nullptr})) {
    versions.push_back(other["version"]);
  }
  if (versions.empty()) refuse(kNotFound, "there is no {} named '{}'", noun(), name);
  refuse(kNotFound, "'{}' has no version '{}'; it has {}", name, *version, join(versions, ", "));
}

Json Catalog::find_by_id_or_name(const std::string& text) {
  Json entry = home_.database().row(select_entries("id = ?2"), {plural(), text});
  return entry.is_null() ? find(text, std::nullopt) : entry;
}

void Catalog::remove(const std::string& id) { erase(Json::array({get(id)})); }

void Catalog::remove(const std::string& name, const std::optional<std::string>& version) {
  find(name, version);
  erase(home_.database().rows(select_entries(kByName), {plural(), name, or_null(version)}));
}

Json Catalog::label(const Json& request) const {
  return {{"id", new_id()},
          {"kind", plural()},
          {"name", field(request, "name", as_name)},
          {"version", or_null(optional_field(request, "version", as_version))},
          {"source", optional_field(request, "source", as_source).value_or("imported")},
          {"created", time_now()}};
}

void Catalog::describe_files(Json& entry, const fs::path& folder, const Listing& listing) const {
  const auto find_files = kind_ == Kind::kModels ? find_models : find_samples;
  for (const FoundFile& file : find_files(folder, listing)) {
    entry["files"].push_back({{"path", file.path},
                              {"format", file.format},
                              {"bytes", file.bytes},
                              {"runs_code", runs_code(file.format)}});
  }
  entry["format"] = entry["files"][0]["format"];
  entry["path"] = folder.string();
  entry["bytes"] = listing.bytes();
}

Json Catalog::insert(Json entry) {
  Database& database = home_.database();
  const auto versions = [&](const Json& version) {
    return database.rows(select_entries(kByName), {plural(), entry["name"], version}).size();
  };
  // A task goes on naming a version that has been deleted, and must not get another in its place.
  const auto is_taken = [&](const std::string& version) {
    const char* sql = "SELECT 1 FROM tasks WHERE model ->> 'name' = ? AND model ->> 'version' = ?";
    return versions(version) > 0 || !database.value(sql, {entry["name"], version}).is_null();
  };
  database.transaction([&] {
    if (entry["version"].is_null()) {
      size_t number = versions(nullptr) + 1;
      while (is_taken(cat("v{}", number))) ++number;
      entry["version"] = cat("v{}", number);
    } else if (versions(entry["version"]) > 0) {
      blaming("version", [&] { refuse(kConflict, "the {} has it already; name another", noun()); });
    }
    database.insert("entries", entry);
  });
  entry.erase("kind");
  return entry;
}

void Catalog::erase(const Json& entries) {
  Database& database = home_.database();
  database.transaction([&] {
    for (const Json& entry : entries) {
      // A completed task needs the model's files until it is saved, but not the data.
      const Json task = database.value(
          "SELECT name FROM tasks WHERE ?1 AND instr(entries, json_quote(?2)) AND "
          "(status IN ('queued', 'starting', 'accelerating') OR "
          " (?3 AND status = 'completed' AND id NOT IN (SELECT task FROM saved_models))) LIMIT 1",
          {entry["uploaded"], entry["id"], kind_ == Kind::kModels});
      if (!task.is_null()) {
        refuse(kConflict, "the task '{}' needs this {}; stop, save or delete it first",
               task.get<std::string>(), noun());
      }
      database.change("DELETE FROM entries WHERE id = ?", {entry["id"]});
    }
  });
  for (const Json& entry : entries) discard(home_.uploads() / entry["id"].get<std::string>());
}

}  // namespace burnish::service
