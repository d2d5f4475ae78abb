// What table.cpp gathers. cpu/kernels.h describes each.
#pragma once

#include "cpu/kernels.h"

namespace rondo::cpu::RONDO_SIMD {

const Tiles<float>& tiles(DTypeEnum b);
const Tiles<double>& double_tiles();
void dots(const Dots<float>& job);
void double_dots(const Dots<double>& job);
void copy(const Copy& job);
Map map_for(elemwise::Mode mode);

void normalize(const layer_norm::Problem& problem, const layer_norm::ForwardTensors& tensors, Range rows);
void normalize_backward(const layer_norm::Problem& problem, const layer_norm::BackwardTensors& tensors,
                        Range rows, const View& column_sums);

void project(const SweepJob& job, const Share& share, Range steps);
void forward(const SweepJob& job, const Share& share, Range phases);
void backward(const SweepJob& job, const Share& share, Range steps);

}  // namespace rondo::cpu::RONDO_SIMD
