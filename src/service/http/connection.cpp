#include "service/http/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <array>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <cerrno>
#include <cstring>

#include "base/text.h"
#include "base/timer.h"
#include "optimize/words.h"
#include "service/support/refusal.h"

namespace burnish::service::http {
namespace {

namespace beast = boost::beast::http;

constexpr size_t kBufferBytes = size_t{1} << 16;
constexpr uint32_t kMaxHeadBytes = 1 << 15;
constexpr double kLingerSeconds = 5;

[[noreturn]] void lose_connection(std::string_view reason) {
  throw Disconnected(cat("the connection was lost: {}", reason));
}

bool becomes_readable(int socket, double seconds, int alarm = -1) {
  pollfd watched[] = {{socket, POLLIN}, {alarm, POLLIN}};
  int ready = 0;
  do {
    ready = poll(watched, 2, static_cast<int>(std::max(seconds, 0.0) * 1000));
  } while (ready < 0 && errno == EINTR);
  return ready > 0 && watched[0].revents != 0;
}

}  // namespace

class Connection::Reader {
 public:
  Reader(int socket, double patience) : socket_(socket), patience_(patience) {}

  bool await(int alarm) {
    return !pending_.empty() || (becomes_readable(socket_, patience_, alarm) && receive(0));
  }

  Head read_request() {
    Head head = read_head(request_);
    head.method = std::string(request_->get().method_string());
    head.target = std::string(request_->get().target());
    // HTTP/1.0 keeps a connection only by an exchange of headers that we do not make.
    head.keep_alive &= request_->get().version() >= 11;
    return head;
  }

  Head read_response() {
    Head head = read_head(response_);
    head.status = static_cast<int>(response_->get().result_int());
    return head;
  }

  std::string_view read_piece() { return request_ ? read_body(*request_) : read_body(*response_); }
  bool is_done() const { return request_ ? request_->is_done() : response_->is_done(); }

 private:
  template <class Parser>
  Head read_head(std::optional<Parser>& parser) {
    parser.emplace();
    parser->header_limit(kMaxHeadBytes);
    parser->body_limit(UINT64_MAX);
    const Timer timer;
    while (!parser->is_header_done()) advance(*parser, timer);

    Head head = {.keep_alive = parser->keep_alive()};
    if (const auto length = parser->content_length()) head.length = *length;
    for (const auto& header : parser->get()) {
      head.headers[lowercase(std::string(header.name_string()))] = std::string(header.value());
    }
    return head;
  }

  template <class Parser>
  std::string_view read_body(Parser& parser) {
    auto& body = parser.get().body();
    body.data = piece_.data();
    body.size = piece_.size();
    const Timer timer;
    while (!parser.is_done() && body.size == piece_.size()) advance(parser, timer);
    return {piece_.data(), piece_.size() - body.size};
  }

  template <class Parser>
  void advance(Parser& parser, const Timer& timer) {
    boost::beast::error_code error = beast::error::need_more;
    if (!pending_.empty()) {
      pending_.remove_prefix(
          parser.put(boost::asio::buffer(pending_.data(), pending_.size()), error));
    }
    if (error == beast::error::header_limit || pending_.size() == buffer_.size()) {
      refuse(kHeadTooLarge, "the headers are over {} bytes", kMaxHeadBytes);
    }
    if (error == beast::error::need_more) {
      if (receive(patience_ - timer.seconds())) return;
      // A response may end with its connection.
      if (parser.is_header_done()) parser.put_eof(error);
      if (error) lose_connection("it was closed in the middle of a message");
    }
    if (error && error != beast::error::need_buffer) fail("this is not HTTP: {}", error.message());
  }

  // False once the other end has closed.
  bool receive(double seconds) {
    if (!pending_.empty()) std::memmove(buffer_.data(), pending_.data(), pending_.size());
    const size_t kept = pending_.size();
    if (!becomes_readable(socket_, seconds)) lose_connection("nothing came for too long");
    const ssize_t size = recv(socket_, buffer_.data() + kept, buffer_.size() - kept, 0);
    if (size < 0) lose_connection(std::strerror(errno));
    pending_ = {buffer_.data(), kept + size};
    return size > 0;
  }

  int socket_;
  double patience_;
  std::array<char, kBufferBytes> buffer_;
  std::array<char, kBufferBytes> piece_;
  std::string_view pending_;  // What the parser has not taken from the buffer.
  std::optional<beast::request_parser<beast::buffer_body>> request_;
  std::optional<beast::response_parser<beast::buffer_body>> response_;
};

std::string_view Head::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

Connection::Connection(Descriptor socket, double patience)
    : socket_(std::move(socket)), reader_(std::make_unique<Reader>(socket_.get(), patience)) {
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const timeval limit = {.tv_sec = static_cast<time_t>(patience)};
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

Connection::~Connection() = default;

bool Connection::await_request(const Descriptor& alarm) { return reader_->await(alarm.get()); }
Head Connection::read_request() { return reader_->read_request(); }
Head Connection::read_response() { return reader_->read_response(); }
std::string_view Connection::read_piece() { return reader_->read_piece(); }
bool Connection::has_read_body() const { return reader_->is_done(); }

void Connection::write(std::string_view bytes, bool more) {
  while (!bytes.empty()) {
    const ssize_t sent =
        send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | (more ? MSG_MORE : 0));
    if (sent < 0 && errno != EINTR) lose_connection(std::strerror(errno));
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

void Connection::write(const Descriptor& file, uint64_t size) {
  for (off_t offset = 0; offset < size;) {
    const ssize_t sent = sendfile(socket_.get(), file.get(), &offset, size - offset);
    if (sent == 0) lose_connection("the file shrank as it was sent");
    if (sent < 0 && errno != EINTR) lose_connection(std::strerror(errno));
  }
}

void Connection::linger() {
  shutdown(socket_.get(), SHUT_WR);
  const Timer timer;
  while (timer.seconds() < kLingerSeconds &&
         becomes_readable(socket_.get(), kLingerSeconds - timer.seconds())) {
    if (recv(socket_.get(), nullptr, kBufferBytes, MSG_TRUNC) <= 0) return;
  }
}

std::string_view reason_of(int status) {
  const auto reason = beast::obsolete_reason(beast::int_to_status(status));
  return {reason.data(), reason.size()};
}

std::string write_head(std::string_view first_line, const Headers& headers) {
  std::string head = cat("{}\r\n", first_line);
  for (const auto& [name, value] : headers) {
    if (value.find_first_of("\r\n") != std::string::npos) fail("{} holds a line break", name);
    head.append(name).append(": ").append(value).append("\r\n");
  }
  return head + "\r\n";
}

}  // namespace burnish::service::http
