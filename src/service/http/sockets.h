// Opening TCP sockets.
#pragma once

#include "service/http/url.h"
#include "service/support/files.h"

namespace burnish::service::http {

// It does not block. A port of "0" is replaced with the one that the system chose.
Descriptor listen_at(Url& url);
// Throws Disconnected.
Descriptor connect_to(const Url& url);

}  // namespace burnish::service::http
