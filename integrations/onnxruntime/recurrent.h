#pragma once

#include "kernel.h"

namespace rondo::ort {

std::unique_ptr<Kernel> make_rnn_kernel(const Node& node, int threads);
std::unique_ptr<Kernel> make_gru_kernel(const Node& node, int threads);
std::unique_ptr<Kernel> make_lstm_kernel(const Node& node, int threads);

}  // namespace rondo::ort
