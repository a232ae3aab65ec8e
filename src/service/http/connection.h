// HTTP/1.1 on one blocking socket, for either end. Beast parses, and stays inside connection.cpp.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "burnish/error.h"
#include "service/support/files.h"

namespace burnish::service::http {

// Those that were received have lower-case names.
using Headers = std::map<std::string, std::string, std::less<>>;

struct Head {
  std::string method;  // These two of a request,
  std::string target;
  int status = 0;  // and this of a response.
  Headers headers;
  std::optional<uint64_t> length;
  bool keep_alive = false;

  // Empty if it is absent.
  std::string_view header(std::string_view name) const;
};

// The other end has gone, or has been silent for too long.
class Disconnected : public Error {
 public:
  using Error::Error;
};

class Connection {
 public:
  // `patience` is the seconds that a whole head, or any piece of a body, may take.
  Connection(Descriptor socket, double patience);
  ~Connection();

  // Whether a request begins to arrive. The wait ends early if `alarm` becomes readable.
  bool await_request(const Descriptor& alarm);
  Head read_request();
  Head read_response();
  // Of the message whose head was read last. See Pieces.
  std::string_view read_piece();
  bool has_read_body() const;

  // `more` holds the bytes back for those that follow, so that they can share a packet.
  void write(std::string_view bytes, bool more = false);
  void write(const Descriptor& file, uint64_t size);
  // Discards what still arrives, for a while. To close on unread bytes would reset the connection,
  // and the other end might lose our answer.
  void linger();

 private:
  class Reader;

  Descriptor socket_;
  std::unique_ptr<Reader> reader_;
};

// Such as "Not Found".
std::string_view reason_of(int status);
// The lines of a head, and the blank one after them.
std::string write_head(std::string_view first_line, const Headers& headers);

}  // namespace burnish::service::http
