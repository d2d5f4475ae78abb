// Which kernel a stage runs.
#pragma once

#include "common/cells/rnn.h"
#include "common/stepwise/layer_norm_lstm_backward.h"
#include "common/stepwise/layer_norm_lstm_forward.h"
#include "common/stepwise/unit_kernels.h"

namespace rondo::recurrent::stepwise {

template <class Row, bool backward, class Cell, class Functions>
using CellKernel = std::type_identity<
    std::conditional_t<backward, CellBackward<Row, Cell, Functions>, CellForward<Row, Cell, Functions>>>;

template <class Row, bool backward, class Functions>
using LayerNormLstmKernel =
    std::type_identity<std::conditional_t<backward, LayerNormLstmBackward<Row, Functions>,
                                          LayerNormLstmForward<Row, Functions>>>;

/// Calls `run(std::type_identity<Kernel>)` with the cell's kernel for the usual functions, which alone can
/// take several units at once. The plan must have one.
RONDO_HOST_OR_DEVICE_CALLER
template <class Row, bool backward, class Run>
RONDO_INLINE void with_usual_kernel(const StepPlan& plan, Run run) {
    using Usual = Row::Usual;
    if (plan.cell == CellKind::GRU) return run(CellKernel<Row, backward, cells::Gru, Usual>{});
    if (plan.cell == CellKind::LSTM) return run(CellKernel<Row, backward, cells::Lstm, Usual>{});
    run(LayerNormLstmKernel<Row, backward, Usual>{});
}

/// The same for any stage.
RONDO_HOST_OR_DEVICE_CALLER
template <class Row, bool backward, class Run>
RONDO_INLINE void with_kernel(const StepPlan& plan, Pointwise pointwise, Run run) {
    using Custom = Row::Custom;
    if (pointwise == Pointwise::RESET) return run(std::type_identity<Reset<Row, backward>>{});
    if (pointwise == Pointwise::PROJECTION) return run(std::type_identity<Projection<Row, backward>>{});
    if (plan.has_usual_kernel) return with_usual_kernel<Row, backward>(plan, run);
    switch (plan.cell) {
        case CellKind::RNN: return run(CellKernel<Row, backward, cells::Rnn, Custom>{});
        case CellKind::GRU: return run(CellKernel<Row, backward, cells::Gru, Custom>{});
        case CellKind::RESET_BEFORE_GRU:
            return run(CellKernel<Row, backward, cells::ResetBeforeGru, Custom>{});
        case CellKind::LSTM: return run(CellKernel<Row, backward, cells::Lstm, Custom>{});
        case CellKind::LAYER_NORM_LSTM: return run(LayerNormLstmKernel<Row, backward, Custom>{});
    }
}

}  // namespace rondo::recurrent::stepwise
