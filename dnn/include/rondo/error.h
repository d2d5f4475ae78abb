#pragma once

#include <stdexcept>

#include "rondo/export.h"

namespace rondo {

/// A refusal or a device failure. A refused call has written nothing.
class RONDO_API Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

}  // namespace rondo
