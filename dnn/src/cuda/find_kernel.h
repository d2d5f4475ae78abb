#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "common/cells/gru.h"
#include "common/cells/lstm.h"
#include "common/cells/rnn.h"
#include "common/recurrent/problem.h"

namespace rondo::cuda {

/// For a kernel that is compiled for each usual cell, pass and shape.
/// `address.operator()<backward, Cell, index of the shape>()` gives one instantiation.
template <class Shape, size_t count>
const void* find_kernel(recurrent::CellKind cell, bool backward, const std::array<Shape, count>& shapes,
                        Shape shape, auto address) {
    const auto among = [&]<class Cell, size_t... index>(Cell, std::index_sequence<index...>) {
        const void* const kernels[][2] = {{address.template operator()<false, Cell, index>(),
                                           address.template operator()<true, Cell, index>()}...};
        return kernels[std::ranges::find(shapes, shape) - shapes.begin()][backward ? 1 : 0];
    };
    constexpr auto kIndices = std::make_index_sequence<count>{};
    if (cell == recurrent::CellKind::RNN) return among(cells::Rnn{}, kIndices);
    return cell == recurrent::CellKind::GRU ? among(cells::Gru{}, kIndices) : among(cells::Lstm{}, kIndices);
}

}  // namespace rondo::cuda
