#include "service/http/sockets.h"

#include <netdb.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "service/http/connection.h"

namespace burnish::service::http {
namespace {

constexpr timeval kConnectLimit = {.tv_sec = 5};

// The first of the host's addresses for which `use` succeeds. Without one, `reason` says why.
template <class Use>
Descriptor open_socket(const Url& url, int flags, std::string& reason, const Use& use) {
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(url.host.c_str(), url.port.c_str(), &hints, &found)) {
    reason = gai_strerror(code);
    return Descriptor();
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  for (const addrinfo* address = found; address; address = address->ai_next) {
    Descriptor opened(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
    if (opened && use(opened.get(), *address)) return opened;
    reason = std::strerror(errno == EINPROGRESS ? ETIMEDOUT : errno);
  }
  return Descriptor();
}

}  // namespace

Descriptor listen_at(Url& url) {
  std::string reason;
  Descriptor listener = open_socket(url, SOCK_NONBLOCK, reason, [](int socket, const addrinfo& at) {
    const int on = 1;
    return setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           bind(socket, at.ai_addr, at.ai_addrlen) == 0 && listen(socket, SOMAXCONN) == 0;
  });
  if (!listener) fail("cannot listen at {}: {}; see --host and --port", url.authority(), reason);

  sockaddr_storage storage = {};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char port[NI_MAXSERV];
  BURNISH_CHECK(getsockname(listener.get(), address, &size) == 0);
  BURNISH_CHECK(getnameinfo(address, size, nullptr, 0, port, sizeof port, NI_NUMERICSERV) == 0);
  url.port = port;
  return listener;
}

Descriptor connect_to(const Url& url) {
  std::string reason;
  Descriptor connected = open_socket(url, 0, reason, [](int socket, const addrinfo& to) {
    return setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &kConnectLimit, sizeof kConnectLimit) == 0 &&
           connect(socket, to.ai_addr, to.ai_addrlen) == 0;
  });
  if (!connected) throw Disconnected(cat("{} cannot be reached: {}", url, reason));
  return connected;
}

}  // namespace burnish::service::http
