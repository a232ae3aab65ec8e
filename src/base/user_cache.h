// Where Burnish keeps what it can make again.
#pragma once

#include <string>

namespace burnish {

// The folder "burnish" in $XDG_CACHE_HOME, or else in .cache of the user's home. It may not exist.
std::string user_cache_folder();

}  // namespace burnish
