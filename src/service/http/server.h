// Serves HTTP with a thread for each connection. Handlers block, on a model or a disk, and no
// hand-over between threads stands between a request and its answer.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "service/http/router.h"
#include "service/http/url.h"

namespace burnish::service::http {

class Server {
 public:
  static constexpr int kMaxConnections = 512;

  // Takes the port. Connections wait until start().
  explicit Server(Url url);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  const Url& url() const { return url_; }

  // `router` must last until drain() succeeds.
  void start(const Router& router);
  // Takes no more connections, and answers the requests that have come. False if some are still at
  // it after `seconds`.
  bool drain(double seconds);

 private:
  void accept_connections(const Router& router);
  void converse(Descriptor socket, const Router& router);
  // Returns whether the connection can take another request.
  bool answer(Connection& connection, const Router& router);

  Url url_;
  Descriptor listener_;
  // Readable once the server drains.
  Descriptor alarm_;
  std::atomic<bool> is_draining_ = false;
  std::mutex mutex_;
  std::condition_variable closed_;
  int connections_ = 0;
  std::thread acceptor_;
};

}  // namespace burnish::service::http
