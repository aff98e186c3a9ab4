#pragma once

#include "vknorm/export.h"

// Marks what is not part of the API, but is used by the ncnn plugin, the tools or the tests. It is exported
// only in a build where those link the shared library.
#ifdef VKNORM_SHARED
#define VKNORM_INTERNAL_API VKNORM_API
#else
#define VKNORM_INTERNAL_API
#endif
