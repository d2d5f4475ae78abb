#pragma once

#include <span>

#include "cpu/recurrent/split.h"

namespace rondo::cpu {

/// Books the scratch of the fused sweeps that run at once, forward or backward, and runs them on the threads.
/// A lane is one of those sweeps, as in the stack's Schedule.
class SweepPlan {
public:
    SweepPlan(Context& context, const recurrent::Problem& problem);

    const SweepShape& shape() const { return m_shape; }
    Split split() const { return m_split; }
    int lanes() const { return m_lanes; }
    size_t scratch_bytes() const { return m_lanes * m_memory.bytes(); }
    SweepScratch scratch(std::byte* base, int lane) const;

    /// Calls visit(rows) for each group of rows.
    void for_each_group(const auto& visit) const {
        for (int group = 0; group < m_split.groups; ++group)
            visit(Range{0, m_batch}.part(group, m_split.groups));
    }

    /// Calls pack(lane, panels) to cover all, each where possible on the thread that will read it.
    void share_packing(const auto& pack) const {
        const int pieces = m_split.parts_per_lane();
        for_each_part([&](int part) {
            pack(part / pieces, Range{0, m_shape.panels.count}.part(part % pieces, pieces));
        });
    }

    /// One job per lane. An idle lane's has no sweep.
    void run(std::span<const SweepJob> jobs) const;

private:
    int parts() const { return m_lanes * m_split.parts_per_lane(); }
    void for_each_part(const auto& work) const {
        if (m_split.threaded) return m_context.threads.run(parts(), work);
        for (int part = 0; part < parts(); ++part) work(part);
    }
    void run_part(std::span<const SweepJob> jobs, int part, Range phases) const;
    void run_beside_projector(const SweepJob& job, bool projects, int64_t phase) const;

    Context& m_context;
    bool m_backward;
    int64_t m_batch;
    Split m_split;
    int m_lanes;
    SweepShape m_shape;
    MemoryPlan m_memory;
    Region m_operands, m_partial_sums, m_held, m_c, m_h, m_last_operand;
};

}  // namespace rondo::cpu
