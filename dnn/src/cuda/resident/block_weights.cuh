#pragma once

#include "cuda/mma.cuh"
#include "cuda/resident/shared_memory.cuh"

namespace rondo::cuda::resident {

/// The block's slice of weight_hh as a matrix. Backward is given the transpose.
///
///   flow       rows                        depth
///   forward    (pair of units, gate, 2)    all of h
///   gather     the block's units of h      (gate, all units)
///   scatter    all of h                    (gate, the block's units)
template <class Element, Flow flow>
struct BlockWeights {
    const Job& job;

    /// 16 bytes along the depth; zeros outside the matrix.
    __device__ __forceinline__ uint4 read(int row, int depth) const {
        const auto* const weights =
            reinterpret_cast<const Element*>(sweep_of(job).weights[recurrent::kRecurrentWeight].data);
        const int offset = row_offset(row) + depth_offset(depth);
        return load_if(offset >= 0, weights + offset);
    }

private:
    /// Negative whatever is added to it.
    static constexpr int kOutside = -(1 << 30);

    __device__ int first_unit() const { return block_rank() * job.team.units; }

    __device__ int row_offset(int row) const {
        const int pair = flow == Flow::FORWARD ? job.team.per_gate.divide(row / 2) : row / 2;
        const int gate = flow == Flow::FORWARD ? row / 2 - pair * job.gates : 0;
        const int line = flow == Flow::BACKWARD_SCATTER ? row : first_unit() + 2 * pair + row % 2;
        const bool mine = flow == Flow::BACKWARD_SCATTER || 2 * pair < job.team.units;
        return mine && line < job.plane ? (gate * job.plane + line) * job.plane : kOutside;
    }

    __device__ int depth_offset(int depth) const {
        const int gate = flow == Flow::FORWARD ? 0 : job.team.per_gate.divide(depth);
        const int column = flow == Flow::BACKWARD_SCATTER ? first_unit() + depth - gate * job.team.units
                                                          : depth - gate * job.team.blocks * job.team.units;
        return gate < job.gates && column < job.plane ? gate * job.plane * job.plane + column : kOutside;
    }
};

}  // namespace rondo::cuda::resident
