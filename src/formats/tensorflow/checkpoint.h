// Reads a checkpoint: PREFIX.index, a sorted table in LevelDB's format, says where in the shards
// PREFIX.data-00000-of-00002 and so on each tensor lies.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "burnish/tensor.h"

namespace burnish::tensorflow {

class Checkpoint {
 public:
  // Throws if a file is missing, or the index is damaged.
  explicit Checkpoint(const std::string& prefix);

  // Throws if there is none, or its checksum is wrong.
  Tensor read(std::string_view key) const;

  const std::vector<std::string>& files() const { return files_; }
  int64_t file_bytes() const;

 private:
  std::vector<std::string> files_;
  std::shared_ptr<const MappedFile> index_;
  std::vector<std::shared_ptr<const MappedFile>> shards_;
  // Each with its BundleEntryProto.
  std::map<std::string, std::string, std::less<>> entries_;
};

}  // namespace burnish::tensorflow
