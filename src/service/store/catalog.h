// Named and versioned folders: the models, or the data sets. An entry is a JSON object, as
// openapi.json describes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "service/store/home.h"

namespace burnish::service {

class Catalog {
 public:
  enum class Kind : uint8_t { kModels, kDatasets };

  Catalog(Home& home, Kind kind) : home_(home), kind_(kind) {}

  // "models" or "datasets".
  std::string plural() const;

  // `request` has a name and a path, and perhaps a version and a source. The files stay where they
  // are.
  Json add(const Json& request);
  // The same without a path, for the files in `folder`, which it takes away.
  Json add_upload(const Json& request, fs::path folder);

  Json list(const std::optional<std::string>& source);
  // These refuse with 404. The newest version is meant if none is named.
  Json get(const std::string& id);
  Json find(const std::string& name, const std::optional<std::string>& version);
  Json find_by_id_or_name(const std::string& text);

  // Both refuse while a task needs the uploaded files. All versions are meant if none is named.
  void remove(const std::string& id);
  void remove(const std::string& name, const std::optional<std::string>& version);

 private:
  std::string noun() const;
  Json label(const Json& request) const;
  void describe_files(Json& entry, const fs::path& folder, const Listing& listing) const;
  Json insert(Json entry);
  void erase(const Json& entries);

  Home& home_;
  Kind kind_;
};

}  // namespace burnish::service
