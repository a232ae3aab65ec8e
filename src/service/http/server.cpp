#include "service/http/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>

#include "service/http/sockets.h"

namespace burnish::service::http {
namespace {

constexpr double kClientPatience = 60;
// Those past kMaxConnections get a thread too, for long enough to be told so.
constexpr int kMaxTurnedAway = 256;

void send_response(Connection& connection, Response response, bool has_body, bool stays_open) {
  const uint64_t size =
      response.file ? lseek(response.file.get(), 0, SEEK_END) : response.body.size();
  Headers& headers = response.headers;
  if (response.status != kNoContent) headers["Content-Length"] = cat("{}", size);
  if (!stays_open) headers["Connection"] = "close";
  headers["X-Content-Type-Options"] = "nosniff";
  headers["Cache-Control"] = "no-store";

  has_body &= size > 0;
  const std::string line = cat("HTTP/1.1 {} {}", response.status, reason_of(response.status));
  connection.write(write_head(line, headers), has_body);
  if (!has_body) return;
  if (response.file) return connection.write(response.file, size);
  connection.write(response.body);
}

}  // namespace

Server::Server(Url url)
    : url_(std::move(url)), listener_(listen_at(url_)), alarm_(eventfd(0, EFD_CLOEXEC)) {
  BURNISH_CHECK(alarm_);
}

void Server::start(const Router& router) {
  acceptor_ = std::thread([this, &router] { accept_connections(router); });
}

bool Server::drain(double seconds) {
  is_draining_ = true;
  eventfd_write(alarm_.get(), 1);
  acceptor_.join();
  listener_ = Descriptor();
  std::unique_lock lock(mutex_);
  return closed_.wait_for(lock, std::chrono::duration<double>(seconds),
                          [this] { return connections_ == 0; });
}

void Server::accept_connections(const Router& router) {
  while (true) {
    pollfd watched[] = {{listener_.get(), POLLIN}, {alarm_.get(), POLLIN}};
    poll(watched, 2, -1);
    Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) {
      // Those that were waiting when the alarm came have been taken by now.
      if (is_draining_) return;
      if (errno != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    const std::scoped_lock lock(mutex_);
    if (connections_ >= kMaxConnections + kMaxTurnedAway) continue;
    try {
      std::thread(&Server::converse, this, std::move(socket), std::cref(router)).detach();
      ++connections_;
    } catch (const std::system_error&) {
      // Without a thread, all that can be done is to hang up.
    }
  }
}

void Server::converse(Descriptor socket, const Router& router) {
  std::unique_lock lock(mutex_);
  const bool has_room = connections_ <= kMaxConnections;
  lock.unlock();
  try {
    Connection connection(std::move(socket), kClientPatience);
    if (has_room) {
      while (connection.await_request(alarm_) && answer(connection, router)) continue;
    } else {
      const Refusal full(kUnavailable, cat("there are {} connections already", kMaxConnections));
      send_response(connection, error_response(full), true, false);
      connection.linger();
    }
  } catch (const std::exception&) {
    // Nobody is left to tell.
  }
  lock.lock();
  --connections_;
  closed_.notify_all();
}

bool Server::answer(Connection& connection, const Router& router) {
  std::optional<Request> request;
  Response response;
  try {
    response = router.answer(request.emplace(connection.read_request(), connection));
  } catch (const Disconnected&) {
    throw;
  } catch (const std::exception& error) {
    response = error_response(error);
  }
  const bool is_whole = request && connection.has_read_body();
  const bool stays_open = is_whole && request->head.keep_alive && !is_draining_;
  const bool has_body = !request || request->head.method != "HEAD";
  send_response(connection, std::move(response), has_body, stays_open);
  if (!is_whole) connection.linger();
  return stays_open;
}

}  // namespace burnish::service::http
