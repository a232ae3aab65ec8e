#pragma once

/* The release. The build and the Python package read it from here. */
#define BURNISH_VERSION "0.1.0"
