#pragma once

#include "kernel.h"

namespace rondo::ort {

/// One call's inputs and outputs, other than the weights, in the shapes that Rondo takes.
class Sequence {
public:
    struct Form {
        bool batch_first;
        size_t directions, input_size, hidden_size;
    };

    /// Checks the inputs and allocates the outputs.
    Sequence(const Call& call, Form form);

    /// Turns what Rondo wrote into what ONNX Runtime's own kernels write.
    void finish(const Call& call) const;

    TensorND x, lengths, hx, cx, y, hy, cy;

private:
    /// From ONNX's shape, whose first two axes the layout may swap, to [outer, N, width].
    TensorND view(const Tensor& tensor, size_t outer, size_t width) const;
    TensorND input(const Call& call, size_t index, const char* name, size_t outer, size_t width) const;
    void separate_directions(const Call& call) const;
    void clear_empty_rows(const TensorND& state) const;

    Form m_form;
    size_t m_steps = 0, m_batch = 0;
};

}  // namespace rondo::ort
