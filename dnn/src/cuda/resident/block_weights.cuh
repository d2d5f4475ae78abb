#pragma once

#include "cuda/resident/shared_memory.cuh"
#include "cuda/row_pair.cuh"

namespace rondo::cuda::resident {

/// The block's slice of weight_hh as a matrix, with zeros round it.
///
///   flow       rows                        depth
///   forward    (pair of units, gate, 2)    all of h
///   gather     the block's units of h      (gate, all units)
///   scatter    all of h                    (gate, the block's units)
template <class Element, Route route>
struct BlockWeights {
    const Job& job;

    /// `row` is even.
    __device__ __forceinline__ RowPair read(int row, int depth) const {
        const int offset = row_offset(row) + depth_offset(depth);
        const Element* const first =
            reinterpret_cast<const Element*>(sweep_of(job).weights[recurrent::kRecurrentWeight].data) +
            offset;
        return !route.backward() ? RowPair::read(offset >= 0, first, job.plane)
                                 : RowPair::read_transposed(offset >= 0, first, job.plane);
    }

private:
    /// Negative whatever is added to it.
    static constexpr int kOutside = -(1 << 30);

    __device__ int first_unit() const { return block_rank() * job.team.units; }

    /// The offsets of weight_hh's row for a gate of a unit, and of its column for a unit of h.
    __device__ int of_gate(int gate, int unit) const {
        return gate < job.gates && unit < job.plane ? (gate * job.plane + unit) * job.plane : kOutside;
    }
    __device__ int of_state(int unit) const { return unit < job.plane ? unit : kOutside; }

    __device__ int row_offset(int row) const {
        if (route.scatters()) return of_state(row);
        if (route.backward()) return row < job.team.units ? of_state(first_unit() + row) : kOutside;
        const int pair = job.team.per_gate.quotient(row / 2);
        return 2 * pair < job.team.units ? of_gate(row / 2 - pair * job.gates, first_unit() + 2 * pair)
                                         : kOutside;
    }

    __device__ int depth_offset(int depth) const {
        if (!route.backward()) return of_state(depth);
        const int gate = job.team.per_gate.quotient(depth);
        return of_gate(gate, route.scatters() ? first_unit() + depth - gate * job.team.units
                                              : depth - gate * job.team.blocks * job.team.units);
    }
};

}  // namespace rondo::cuda::resident
