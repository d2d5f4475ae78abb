#pragma once

#include <format>
#include <string>
#include <string_view>

#include "rondo/error.h"

namespace rondo {

/// Out of line, so that the formatting code is compiled once.
std::string format_text(std::string_view pattern, std::format_args arguments);

template <class... Args>
std::string text(std::format_string<const Args&...> pattern, const Args&... arguments) {
    return format_text(pattern.get(), std::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void fail(std::format_string<const Args&...> pattern, const Args&... arguments) {
    throw Error(text(pattern, arguments...));
}

template <class Enum>
Enum expect_known(std::string_view name, Enum value, Enum last) {
    if (value > last)
        fail("{}: expected 0 to {}, got {}", name, static_cast<size_t>(last), static_cast<size_t>(value));
    return value;
}

/// Runs `action`, and starts the message of any Error that it throws with `name()`.
auto on_behalf_of(auto name, auto action) {
    try {
        return action();
    } catch (const Error& error) {
        fail("{}: {}", name(), error.what());
    }
}

}  // namespace rondo
