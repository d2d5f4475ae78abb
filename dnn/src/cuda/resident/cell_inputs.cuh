#pragma once

#include "common/cells/step_control.h"
#include "cuda/prefetched.cuh"
#include "cuda/resident/cell_seat.cuh"

namespace rondo::cuda::resident {

/// A cell thread's inputs from global memory, copied a few turns ahead into a ring in shared memory.
template <class Config>
class CellInputs {
    using Values = typename Config::Values;
    static constexpr int kRows = Config::kRows;
    static constexpr int kPlanes = prefetched_planes(Config::Cell::kShape, Config::kRoute.backward());
    static constexpr int kMaskPlane = kPlanes - 2;
    static constexpr int kControlPlane = kPlanes - 1;

public:
    /// One row's inputs at one turn. A plane that is never requested reads as zero.
    using Stage = Prefetched<Values, kPlanes>;

    __device__ __forceinline__ CellInputs(const Job& job, const Seat<kRows>& seat)
        : m_team(job.team),
          m_sweep(sweep_of(job)),
          m_seat(seat),
          m_steps(settled(m_sweep.steps)),
          m_ring(settled(shared_address(m_team.prefetch_offset +
                                        seat.thread() / kWarpSize * kPrefetchDepth * kTurnBytes +
                                        seat.thread() % kWarpSize * sizeof(Values)))),
          m_controls(seat.track(m_sweep.controls, sizeof(int32_t), 0)),
          m_masks(track(m_sweep.zoneout_mask)),
          m_zones_out(m_sweep.has_zoneout()),
          m_update(static_cast<float>(m_sweep.zoneout_update)) {}

    __device__ int steps() const { return m_steps; }
    __device__ Track track(const View& view) const {
        return m_seat.track(view, sizeof(typename Config::Element), m_seat.unit);
    }

    /// Calls request(step, row distance, stage) for every turn in order, start() after the first few, and
    /// take(turn, first row's stage) when a turn's inputs have come.
    __device__ __forceinline__ void for_each_turn(auto request, auto start, auto take) const {
        const auto after = [&](Turn turn) {
            return turn.tile + m_team.groups < m_team.tiles ? Turn{turn.step, turn.tile + m_team.groups}
                                                            : Turn{turn.step + 1, m_seat.group};
        };
        Turn ahead{0, m_seat.group};
        const auto request_next = [&](Stage stage) {
            m_seat.for_each_stored_row(m_team, ahead.tile, [&](int row, int distance) {
                if (ahead.step >= m_steps) return;
                request(ahead.step, distance, stage.of_row(row));
                if constexpr (Config::kOptions) request_options(ahead.step, distance, stage.of_row(row));
            });
            __pipeline_commit();
            ahead = after(ahead);
        };
#pragma unroll 1
        for (int count = 0; count < kPrefetchDepth; ++count) request_next({m_ring + count * kTurnBytes});
        start();
        unsigned count = 0;
#pragma unroll 1
        for (Turn turn{0, m_seat.group}; turn.step < m_steps; turn = after(turn)) {
            const Stage stage{static_cast<int>(m_ring + count++ % kPrefetchDepth * kTurnBytes)};
            __pipeline_wait_prior(kPrefetchDepth - 1);
            take(turn, stage);
            request_next(stage);
        }
    }

    __device__ StepControl control(Stage stage) const {
        return Config::kOptions && m_sweep.controls
                   ? StepControl{static_cast<int32_t>(stage[kControlPlane].word[0])}
                   : StepControl{};
    }

    __device__ Zoneout<float> zoneout(Stage stage, int which) const {
        if (!Config::kOptions) return {false, 1};
        return {m_zones_out, m_sweep.zoneout_mask ? stage[kMaskPlane][which] : m_update};
    }

private:
    static constexpr int kTurnBytes = kRows * Stage::kRowBytes;

    __device__ __forceinline__ void request_options(int step, int distance, Stage stage) const {
        if (m_sweep.zoneout_mask)
            stage.request(kMaskPlane, *reinterpret_cast<const Values*>(m_masks.at(step, distance)));
        if (m_sweep.controls)
            __pipeline_memcpy_async(&stage[kControlPlane], m_controls.at(step, distance), sizeof(int32_t));
    }

    const Team& m_team;
    const recurrent::Sweep& m_sweep;
    Seat<kRows> m_seat;
    int m_steps, m_ring;
    Track m_controls, m_masks;
    bool m_zones_out;
    float m_update;
};

}  // namespace rondo::cuda::resident
