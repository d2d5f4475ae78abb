// Each part prints what it does, and returns whether its results were right.
#pragma once

#include <filesystem>

#include "rondo/rondo.h"

namespace rondo::demo {

bool infer_on_random_data(Handle& handle);
bool infer_on_case(Handle& handle, const std::filesystem::path& folder);
bool train_and_stream(Handle& handle);

}  // namespace rondo::demo
