// All of the C++ API. Link burnish::burnish for it; a program that only loads and runs models needs
// just burnish/model.h and burnish::runtime.
#pragma once

#include "burnish/custom_operator.h"
#include "burnish/error.h"
#include "burnish/model.h"
#include "burnish/onnx.h"
#include "burnish/optimize.h"
#include "burnish/profile.h"
#include "burnish/shapes.h"
#include "burnish/tensor.h"
#include "burnish/version.h"
