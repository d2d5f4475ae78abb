#pragma once

#include "cuda/mma.cuh"
#include "cuda/pair.cuh"
#include "cuda/resident/shared_memory.cuh"

namespace rondo::cuda::resident {

/// 16 bytes of depth from each of two neighbouring rows.
struct RowPair {
    uint4 row[2];
};

/// The block's slice of weight_hh as a matrix, with zeros round it.
///
///   flow       rows                        depth
///   forward    (pair of units, gate, 2)    all of h
///   gather     the block's units of h      (gate, all units)
///   scatter    all of h                    (gate, the block's units)
template <class Element, Flow flow>
struct BlockWeights {
    const Job& job;

    /// `row` is even.
    __device__ __forceinline__ RowPair read(int row, int depth) const {
        const int offset = row_offset(row) + depth_offset(depth);
        const Element* const first =
            reinterpret_cast<const Element*>(sweep_of(job).weights[recurrent::kRecurrentWeight].data) +
            offset;
        if constexpr (flow == Flow::FORWARD) {
            return {{load_if(offset >= 0, first), load_if(offset >= 0, first + job.plane)}};
        } else {
            return read_transposed(offset >= 0, first);
        }
    }

private:
    /// Negative whatever is added to it.
    static constexpr int kOutside = -(1 << 30);

    __device__ int first_unit() const { return block_rank() * job.team.units; }

    /// Backward's depth runs down weight_hh's columns, so each load brings one depth of both rows.
    __device__ __forceinline__ RowPair read_transposed(bool inside, const Element* first) const {
        constexpr int kDepths = kMessageBytes / sizeof(Element);
        Pair<Element> pairs[kDepths] = {};
#pragma unroll
        for (int k = 0; k < kDepths; ++k) {
            if (inside) pairs[k] = *reinterpret_cast<const Pair<Element>*>(first + k * job.plane);
        }
        const auto word = [&](int row, int index) {
            if constexpr (sizeof(Element) == 4) {
                return pairs[index].word[row];
            } else {
                return __byte_perm(pairs[2 * index].word[0], pairs[2 * index + 1].word[0],
                                   row == 0 ? 0x5410 : 0x7632);
            }
        };
        return {{{word(0, 0), word(0, 1), word(0, 2), word(0, 3)},
                 {word(1, 0), word(1, 1), word(1, 2), word(1, 3)}}};
    }

    /// The offsets of weight_hh's row for a gate of a unit, and of its column for a unit of h.
    __device__ int of_gate(int gate, int unit) const {
        return gate < job.gates && unit < job.plane ? (gate * job.plane + unit) * job.plane : kOutside;
    }
    __device__ int of_state(int unit) const { return unit < job.plane ? unit : kOutside; }

    __device__ int row_offset(int row) const {
        if (flow == Flow::BACKWARD_SCATTER) return of_state(row);
        if (flow == Flow::BACKWARD_GATHER)
            return row < job.team.units ? of_state(first_unit() + row) : kOutside;
        const int pair = job.team.per_gate.quotient(row / 2);
        return 2 * pair < job.team.units ? of_gate(row / 2 - pair * job.gates, first_unit() + 2 * pair)
                                         : kOutside;
    }

    __device__ int depth_offset(int depth) const {
        if (flow == Flow::FORWARD) return of_state(depth);
        const int gate = job.team.per_gate.quotient(depth);
        return of_gate(gate, flow == Flow::BACKWARD_SCATTER
                                 ? first_unit() + depth - gate * job.team.units
                                 : depth - gate * job.team.blocks * job.team.units);
    }
};

}  // namespace rondo::cuda::resident
