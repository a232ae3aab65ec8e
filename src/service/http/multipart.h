// Reads a multipart/form-data body as it arrives, so that an upload needs no memory.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "service/support/files.h"

namespace burnish::service::http {

class Multipart {
 public:
  struct Part {
    std::string name;
    std::optional<std::string> filename;
  };

  static bool is_type(std::string_view content_type);

  Multipart(std::string_view content_type, Pieces body);

  // Skips what is left of the last part. Nothing at the end.
  std::optional<Part> next();
  // Of the current part. See Pieces.
  std::string_view read_piece();

 private:
  void receive();

  Pieces body_;
  std::string delimiter_;
  // The first delimiter has no line before it to end.
  std::string buffer_ = "\r\n";
  size_t given_ = 0;  // At the front of the buffer.
};

}  // namespace burnish::service::http
