// From a recurrent node's attributes and optional inputs to Rondo's param.
#pragma once

#include "node.h"
#include "rondo/param.h"

namespace rondo::ort {

/// RNN and GRU end after kInitialH and kFinalH.
enum RecurrentInput : uint8_t { kX, kW, kR, kB, kSequenceLens, kInitialH, kInitialC, kP, kRecurrentInputs };
enum RecurrentOutput : uint8_t { kY, kFinalH, kFinalC };

// hidden_size is left to the weights, since the attribute is optional.
param::RNN rnn_param(const Node& node);
param::GRU gru_param(const Node& node);
param::LSTM lstm_param(const Node& node);

}  // namespace rondo::ort
