// Who runs this process, and where Burnish keeps for them what it can make again.
#pragma once

#include <string>

namespace burnish {

// The folder "burnish" in $XDG_CACHE_HOME, or else in .cache of the user's home. It may not exist.
std::string user_cache_folder();

// Or the user's number, if the system knows no name.
std::string user_name();

}  // namespace burnish
