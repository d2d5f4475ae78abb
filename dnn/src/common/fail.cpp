#include "common/fail.h"

#include <fmt/format.h>

namespace rondo {

std::string format_text(fmt::string_view pattern, fmt::format_args arguments) {
    return fmt::vformat(pattern, arguments);
}

}  // namespace rondo
