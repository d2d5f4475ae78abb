#pragma once

#include "cuda/forward_pair.cuh"
#include "cuda/resident/fragments.cuh"
#include "cuda/state.cuh"

namespace rondo::cuda::resident {

/// What a cell thread is compiled for.
template <Format format, Route route, class CellType, int rows, bool options>
struct CellConfig {
    using Cell = CellType;
    using Element = ElementOf<format>;
    using Values = Pair<Element>;
    /// What the product warps are sent.
    using Operand = std::conditional_t<route.bounded(), __half, Element>;
    using Functions = FunctionsOf<format>;
    static constexpr Route kRoute = route;
    static constexpr int kRows = rows;
    /// Without options there are no lengths, resets or zoneout, and their selects compile to nothing.
    static constexpr bool kOptions = options;
};

/// Where one thread's elements of a view lie, turn by turn.
struct Track {
    std::byte* origin;
    int64_t step_bytes, row_bytes;

    /// `row` counts from the thread's first.
    __device__ std::byte* at(int step, int row) const {
        return origin + (static_cast<unsigned>(step) * step_bytes + static_cast<unsigned>(row) * row_bytes);
    }
};

/// A cell thread's place: two units, and `rows` neighbouring rows of every tile that its group takes.
/// A unit in the padding sees zero inputs and weights, and stays harmless.
template <int rows>
struct Seat {
    /// With one row each, neighbouring lanes take neighbouring rows, as a message of partial sums has them.
    static constexpr int kLanesPerPair = 2 / rows;

    int group, member;
    int tile_row, block_unit, unit;
    int first_row;
    /// How many of the thread's rows lie in a tile, and how far its rows go on in the padded buffers.
    int tile_rows_left, batch_rows_left;

    __device__ __forceinline__ explicit Seat(const Job& job) {
        const Team& team = job.team;
        group = thread() / team.group_threads;
        member = thread() - group * team.group_threads;
        const int row_pair = team.per_block_pairs.quotient(member / kLanesPerPair);
        tile_row = 2 * row_pair + member % kLanesPerPair;
        block_unit = member / kLanesPerPair * 2 - row_pair * team.units;
        unit = block_rank() * team.units + block_unit;
        first_row = job.first_row + team_index() * team.rows() + tile_row;
        tile_rows_left = settled(team.tile_rows - tile_row);
        batch_rows_left = settled(unit < job.plane ? job.batch - first_row : 0);
    }

    __device__ static int thread() { return threadIdx.x - kProductThreads; }
    __device__ bool in_tile(int row) const { return row < tile_rows_left; }

    __device__ Track track(const View& view, int element_bytes, int column) const {
        return {view.data + (first_row * view.row_stride + column) * element_bytes,
                view.step_stride * element_bytes, view.row_stride * element_bytes};
    }

    __device__ __forceinline__ void for_each_tile(const Team& team, auto action) const {
#pragma unroll 1
        for (int tile = group; tile < team.tiles; tile += team.groups) action(tile);
    }

    /// Calls action(which of the thread's rows, its distance from first_row) for those in the buffers.
    __device__ __forceinline__ void for_each_stored_row(const Team& team, int tile, auto action) const {
#pragma unroll
        for (int row = 0; row < rows; ++row) {
            const int distance = tile * team.tile_rows + row;
            if (in_tile(row) && distance < batch_rows_left) action(row, distance);
        }
    }
};

/// A cell thread's states, or their gradients, which wait in shared memory between its turns.
template <class Element, int rows>
class CarriedStates {
public:
    __device__ CarriedStates(const Job& job, const Seat<rows>& seat)
        : m_job(job),
          m_seat(seat),
          m_address(settled(shared_address(job.team.states_offset +
                                           (seat.member + seat.member / kWarpSize * (rows - 1) * kWarpSize) *
                                               sizeof(States)))) {}

    __device__ States& at(int tile, int row) const {
        return shared_at<States>(m_address + tile * m_job.team.tile_bytes + row * kWarpSize * sizeof(States));
    }

    __device__ __forceinline__ void load(int tile) const {
        // All loads are issued before any is converted, so that they cost one trip to memory.
        Loaded<Element> h[rows][2], c[rows][2];
        for_each_state(tile, [&](int row, int which, int batch_row) {
            h[row][which].read(sweep_of(m_job).h_in, batch_row, m_seat.unit + which);
            c[row][which].read(sweep_of(m_job).c_in, batch_row, m_seat.unit + which);
        });
        for_each_state(tile, [&](int row, int which, int) {
            at(tile, row).unit[which] = {h[row][which].value(), c[row][which].value()};
        });
    }

    __device__ __forceinline__ void store(int tile) const {
        for_each_state(tile, [&](int row, int which, int batch_row) {
            write_state<Element>(sweep_of(m_job).h_out, batch_row, m_seat.unit + which,
                                 at(tile, row).unit[which].h);
            write_state<Element>(sweep_of(m_job).c_out, batch_row, m_seat.unit + which,
                                 at(tile, row).unit[which].c);
        });
    }

private:
    __device__ __forceinline__ void for_each_state(int tile, auto visit) const {
        m_seat.for_each_stored_row(m_job.team, tile, [&](int row, int distance) {
#pragma unroll
            for (int which = 0; which < 2; ++which) {
                if (m_seat.unit + which < m_job.hidden_size) visit(row, which, m_seat.first_row + distance);
            }
        });
    }

    const Job& m_job;
    Seat<rows> m_seat;
    int m_address;
};

}  // namespace rondo::cuda::resident
