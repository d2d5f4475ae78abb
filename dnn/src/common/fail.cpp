#include "common/fail.h"

namespace rondo {

std::string format_text(std::string_view pattern, std::format_args arguments) {
    return std::vformat(pattern, arguments);
}

}  // namespace rondo
