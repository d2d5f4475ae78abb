#include "sequence.h"

#include <array>
#include <cstring>

#include "recurrent_param.h"

namespace rondo::ort {

Sequence::Sequence(const Call& call, Form form) : m_form(form) {
    const Extents given = call.input(kX).shape;
    if (given.size() != 3) fail("X: expected 3 axes, got shape ", shape_text(given));
    const int64_t steps = given[form.batch_first ? 1 : 0], batch = given[form.batch_first ? 0 : 1];
    m_steps = steps;
    m_batch = batch;

    x = input(call, kX, "X", m_steps, form.input_size);
    hx = input(call, kInitialH, "initial_h", form.directions, form.hidden_size);
    cx = input(call, kInitialC, "initial_c", form.directions, form.hidden_size);
    const Tensor sequence_lens = call.input(kSequenceLens);
    sequence_lens.expect("sequence_lens", {m_batch});
    lengths = sequence_lens.as({m_batch});

    const auto directions = static_cast<int64_t>(form.directions),
               hidden = static_cast<int64_t>(form.hidden_size);
    const auto y_shape = form.batch_first ? std::array{batch, steps, directions, hidden}
                                          : std::array{steps, directions, batch, hidden};
    const auto state_shape =
        form.batch_first ? std::array{batch, directions, hidden} : std::array{directions, batch, hidden};
    y = view(call.output(kY, y_shape), m_steps, form.directions * form.hidden_size);
    hy = view(call.output(kFinalH, state_shape), form.directions, form.hidden_size);
    cy = view(call.output(kFinalC, state_shape), form.directions, form.hidden_size);
}

TensorND Sequence::view(const Tensor& tensor, size_t outer, size_t width) const {
    if (!tensor || !m_form.batch_first) return tensor.as({outer, m_batch, width});
    return {tensor.data, tensor.as({m_batch, outer, width}).layout.dimshuffle({1, 0, 2})};
}

TensorND Sequence::input(const Call& call, size_t index, const char* name, size_t outer, size_t width) const {
    const Tensor tensor = call.input(index);
    m_form.batch_first ? tensor.expect(name, {m_batch, outer, width})
                       : tensor.expect(name, {outer, m_batch, width});
    return view(tensor, outer, width);
}

void Sequence::finish(const Call& call) const {
    if (!m_form.batch_first && m_form.directions == 2 && m_batch > 1 && !y.layout.is_empty())
        separate_directions(call);
    clear_empty_rows(hy);
    clear_empty_rows(cy);
}

/// Each step goes from [N, D, H] to [D, N, H]. The first direction closes up in place.
void Sequence::separate_directions(const Call& call) const {
    const size_t row_bytes = y.layout.dtype.size(m_form.hidden_size), half_bytes = m_batch * row_bytes;
    const Scratch second = call.scratch(half_bytes);
    for (size_t step = 0; step < m_steps; ++step) {
        std::byte* const rows = static_cast<std::byte*>(y.raw_ptr()) + 2 * step * half_bytes;
        for (size_t row = 0; row < m_batch; ++row) {
            std::memcpy(second.get().raw_ptr + row * row_bytes, rows + (2 * row + 1) * row_bytes, row_bytes);
            std::memmove(rows + row * row_bytes, rows + 2 * row * row_bytes, row_bytes);
        }
        std::memcpy(rows + half_bytes, second.get().raw_ptr, half_bytes);
    }
}

/// The specification is silent on a row of no steps. Rondo hands its state on, and ONNX Runtime zeroes it.
void Sequence::clear_empty_rows(const TensorND& state) const {
    const TensorLayout& layout = state.layout;
    if (layout.ndim == 0 || (lengths.layout.ndim == 0 && m_steps != 0)) return;
    for (size_t row = 0; row < m_batch; ++row) {
        if (m_steps != 0 && lengths.ptr<int32_t>()[row] != 0) continue;
        for (size_t direction = 0; direction < m_form.directions; ++direction) {
            const size_t first = direction * layout.stride[0] + row * layout.stride[1];
            std::memset(static_cast<std::byte*>(state.raw_ptr()) + layout.dtype.size(first), 0,
                        layout.dtype.size(m_form.hidden_size));
        }
    }
}

}  // namespace rondo::ort
