#pragma once

#include <string>

#include "common/recurrent/problem.h"

namespace rondo::recurrent {

/// "LSTM", "GRUCellBackward" and so on.
std::string operator_name(const Call& call);

/// The problem that a call's param and layouts state. Checks the param, x and the size limits.
Problem describe(const Call& call);

inline bool is_present(const TensorLayout* layout) { return layout != nullptr && layout->ndim != 0; }
inline bool is_backward(const Call& call) { return call.layouts[DX] != nullptr; }
/// Whether the param asks for a reserve. Single-step operators have no such mode.
bool is_training(const AnyParam& param);

}  // namespace rondo::recurrent
