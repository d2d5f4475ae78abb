// What the kernels that fuse a cell into its product share on the host.
#pragma once

#include <algorithm>
#include <span>

#include "common/recurrent/rows.h"
#include "common/stack/sweep.h"

namespace rondo::cuda {

/// How weights and operands meet the tensor cores.
enum class Format : uint8_t {
    FLOAT16,
    BFLOAT16,
    /// Float32 scaled into one Float16, which has TF32's 11 bits.
    TF32,
    /// Float32 scaled into a high and a low Float16.
    FLOAT32
};

RONDO_INLINE constexpr int parts_of(Format format) { return format == Format::FLOAT32 ? 2 : 1; }
RONDO_INLINE constexpr int element_bytes(Format format) { return format >= Format::TF32 ? 4 : 2; }

inline Format format_of(const recurrent::Problem& problem) {
    if (problem.dtype == dtype::Float32()) return problem.tf32 ? Format::TF32 : Format::FLOAT32;
    return problem.dtype == dtype::Float16() ? Format::FLOAT16 : Format::BFLOAT16;
}

/// Calls `action.operator()<format>()`.
auto with_format(Format format, auto action) {
    switch (format) {
        case Format::FLOAT16: return action.template operator()<Format::FLOAT16>();
        case Format::BFLOAT16: return action.template operator()<Format::BFLOAT16>();
        case Format::TF32: return action.template operator()<Format::TF32>();
        default: return action.template operator()<Format::FLOAT32>();
    }
}

constexpr int kMostDirections = 2;

/// The rows and the depth of one tensor-core fragment of weights, and the batch rows that it meets.
constexpr int kFragmentSize = 16;
constexpr int kFragmentBatch = 8;

/// Why these kernels cannot run the problem; null if they can.
inline const char* why_not_fusable(const recurrent::Problem& problem) {
    using enum recurrent::CellKind;
    constexpr int64_t kMostRows = 1 << 30;
    if (problem.dtype == dtype::Float64()) return "it has no Float64 kernel";
    if (problem.cell == RESET_BEFORE_GRU || problem.cell == LAYER_NORM_LSTM || problem.proj_size != 0)
        return "it runs cells with one product and no norm a step";
    if (!problem.has_usual_functions())
        return "it has no peepholes, clips, coupled gates or custom activations";
    if (problem.input_bias_rows > 1 || problem.recurrent_bias_rows > 1) return "it has no bias per batch row";
    return problem.batch > kMostRows ? "it takes at most 2^30 rows" : nullptr;
}

/// Whether forward may round h to Float16 under one scale for each row, which is what TF32 keeps of it. No h
/// passes the larger of 1 and its row's initial state, and the biases hide an error of 2^-39 of that.
inline bool has_bounded_h(const recurrent::Problem& problem) {
    using enum param::ActivationKind;
    const auto saturates = [](const CellOptions& options) {
        return options.candidate.kind == TANH || options.candidate.kind == SIGMOID;
    };
    return format_of(problem) == Format::TF32 && !problem.backward && problem.bias &&
           !problem.masks_zoneout && std::ranges::all_of(problem.options, saturates);
}

/// Whether the steps after the first can have an h above 1. Only a GRU's can, or those of a row that skips
/// some.
RONDO_INLINE constexpr bool keeps_initial_h(CellShape cell, bool has_options) {
    return !cell.adds_sums || has_options;
}

/// A problem's cell and the columns of its buffers, as a kernel argument.
struct CellPlan {
    recurrent::CellKind cell;
    int gates, hidden_size, plane, batch;
    int saved_previous_c, saved_previous_h, recurrent_gradients;
    /// Whether y can be written two units at a time.
    bool paired_outputs;

    /// The column of what backward reads from the reserve: the cell's saved planes, and then one previous
    /// state. A cell with a cell state does not read the previous h.
    RONDO_INLINE int saved_column(CellShape shape, int index) const {
        if (index < shape.saved) return index * plane;
        return shape.has_cell_state ? saved_previous_c : saved_previous_h;
    }

    static CellPlan of(const recurrent::Problem& problem, std::span<const recurrent::Sweep> sweeps) {
        const recurrent::SavedRow saved(problem);
        const auto pairs = [](const recurrent::Sweep& sweep) {
            return !sweep.outputs || sweep.outputs.rows_aligned_to(2);
        };
        return {problem.cell,
                problem.shape().gates,
                static_cast<int>(problem.hidden_size),
                static_cast<int>(padded(problem.hidden_size)),
                static_cast<int>(problem.batch),
                static_cast<int>(saved.previous_c),
                static_cast<int>(saved.previous_h),
                static_cast<int>(recurrent::GradientRow(problem).column[recurrent::kRecurrentWeight]),
                problem.hidden_size % 2 == 0 && std::ranges::all_of(sweeps, pairs)};
    }
};

}  // namespace rondo::cuda
