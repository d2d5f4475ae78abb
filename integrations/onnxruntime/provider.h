#pragma once

#include "api.h"

namespace rondo::ort {

/// One session's provider: it claims nodes and makes their kernels.
OrtEp* create_provider(Ort::ConstSessionOptions options, const OrtLogger* logger);
void release_provider(OrtEp* provider);

}  // namespace rondo::ort
