// The learned blobs of a net, from a .caffemodel of any age or from the prototxt itself.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "formats/caffe/net.h"

namespace burnish::caffe {

class Weights {
 public:
  // `path` may be empty. Throws if the file is anything but a whole .caffemodel.
  Weights(const Net& net, std::string path);

  // As float32, in their stored shapes. Empty if the layer has none.
  const std::vector<Tensor>& of(const Layer& layer) const;

  const std::string& path() const { return path_; }
  int64_t file_bytes() const { return file_ ? std::ssize(file_->bytes()) : 0; }
  // The file's layers that have blobs and match none of the net's.
  const std::vector<std::string>& spare_layers() const { return spare_; }

 private:
  void read_file(const Net& net);
  void share(const Net& net);

  std::string path_;
  std::shared_ptr<const MappedFile> file_;
  std::map<const Layer*, std::vector<Tensor>> blobs_;
  std::vector<std::string> spare_;
};

}  // namespace burnish::caffe
