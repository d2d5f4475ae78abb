// The recurrent operators and their argument lists. docs/recurrent.md has the equations and shapes.
#pragma once

#include "rondo/oprs/recurrent_operator.h"

namespace rondo {
namespace recurrent {

template <class Param>
using OneStateForward = SequenceForward<Param, Inputs<X, HX, WEIGHTS>, Outputs<Y, HY, RESERVE>>;
template <class Param>
using OneStateBackward =
    Operator<Param, Inputs<X, Y, HX, DY, DHY, WEIGHTS, RESERVE>, Outputs<DX, DHX, DWEIGHTS>>;

template <class Param>
using TwoStateForward = SequenceForward<Param, Inputs<X, HX, CX, WEIGHTS>, Outputs<Y, HY, CY, RESERVE>>;
template <class Param>
using TwoStateBackward =
    Operator<Param, Inputs<X, Y, HX, CX, DY, DHY, DCY, WEIGHTS, RESERVE>, Outputs<DX, DHX, DCX, DWEIGHTS>>;

/// Every cell's inputs start alike, and so do the gradients that its backward returns.
template <Role... more>
using CellInputs = Inputs<X, WEIGHT_IH, BIAS_IH, HX, WEIGHT_HH, BIAS_HH, more...>;
template <Role... more>
using CellGradients = Outputs<DX, DWEIGHT_IH, DBIAS_IH, DHX, DWEIGHT_HH, DBIAS_HH, more...>;

using RNNCellForward = Operator<param::RNNCell, CellInputs<>, Outputs<HY>>;
using RNNCellBackward = Operator<param::RNNCell, CellInputs<HY, DHY>, CellGradients<>>;
using GRUCellForward = Operator<param::GRUCell, CellInputs<>, Outputs<HY, GATES>>;
using GRUCellBackward = Operator<param::GRUCell, CellInputs<HY, GATES, DHY>, CellGradients<>>;
using LSTMCellForward = Operator<param::LSTMCell, CellInputs<CX>, Outputs<HY, CY, GATES>>;
using LSTMCellBackward =
    Operator<param::LSTMCell, CellInputs<CX, HY, CY, GATES, DHY, DCY>, CellGradients<DCX>>;

}  // namespace recurrent

using RNNForward = recurrent::OneStateForward<param::RNN>;
using RNNBackward = recurrent::OneStateBackward<param::RNN>;
using RNN = RNNForward;

using GRUForward = recurrent::OneStateForward<param::GRU>;
using GRUBackward = recurrent::OneStateBackward<param::GRU>;
using GRU = GRUForward;

using LSTMForward = recurrent::TwoStateForward<param::LSTM>;
using LSTMBackward = recurrent::TwoStateBackward<param::LSTM>;
using LSTM = LSTMForward;

using LayerNormLSTMForward = recurrent::TwoStateForward<param::LayerNormLSTM>;
using LayerNormLSTMBackward = recurrent::TwoStateBackward<param::LayerNormLSTM>;
using LayerNormLSTM = LayerNormLSTMForward;

using recurrent::RNNCellBackward;
using recurrent::RNNCellForward;
using RNNCell = RNNCellForward;

using recurrent::GRUCellBackward;
using recurrent::GRUCellForward;
using GRUCell = GRUCellForward;

using recurrent::LSTMCellBackward;
using recurrent::LSTMCellForward;
using LSTMCell = LSTMCellForward;

}  // namespace rondo
