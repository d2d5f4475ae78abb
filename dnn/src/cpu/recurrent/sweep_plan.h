#pragma once

#include <span>

#include "cpu/context.h"
#include "cpu/recurrent/sweep_job.h"

namespace rondo::cpu {

/// How one layer's fused sweeps, forward or backward, are laid out and shared between threads.
///
/// Directions and groups of batch rows are independent. Slices of the hidden units meet after every step,
/// and in return each core reads only its own slice of the weights.
class SweepPlan {
public:
    SweepPlan(Context& context, const recurrent::Problem& problem);

    const SweepShape& shape() const { return m_shape; }
    /// Microseconds for one step of a layer, leaving out the input's product.
    double step_cost() const { return m_step_cost; }
    size_t scratch_bytes() const { return m_directions * m_memory.bytes(); }
    SweepScratch scratch(std::byte* base, int direction) const;

    /// Calls visit(rows) for each group of rows.
    void for_each_group(const auto& visit) const {
        for (int group = 0; group < m_split.groups; ++group)
            visit(Range{0, m_batch}.part(group, m_split.groups));
    }

    /// Calls pack(direction, panels) to cover all, each where possible on the thread that will read it.
    void share_packing(const auto& pack) const {
        const int pieces = m_split.groups * m_split.slices;
        for_each_part([&](int part) {
            pack(part / pieces, Range{0, m_shape.panels.count}.part(part % pieces, pieces));
        });
    }

    /// One job per direction.
    void run(std::span<const SweepJob> jobs) const;

private:
    struct Split {
        int groups = 1, slices = 1;
        bool threaded = false;
    };

    SweepShape shape_for(const recurrent::Problem& problem, Split split) const;
    double step_cost(const recurrent::Problem& problem, Split split, int64_t input_size) const;
    Split cheapest_split(const recurrent::Problem& problem) const;

    int parts() const { return m_directions * m_split.groups * m_split.slices; }
    void for_each_part(const auto& work) const {
        if (m_split.threaded) return m_context.threads.run(parts(), work);
        for (int part = 0; part < parts(); ++part) work(part);
    }
    void run_steps(std::span<const SweepJob> jobs, int part, Range steps) const;

    Context& m_context;
    bool m_backward;
    int m_directions;
    int64_t m_batch;
    Split m_split;
    SweepShape m_shape;
    double m_step_cost;
    MemoryPlan m_memory;
    Region m_operands, m_partial_sums, m_c, m_h, m_last_operand;
};

}  // namespace rondo::cpu
