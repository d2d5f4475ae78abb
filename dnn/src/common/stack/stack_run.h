#pragma once

#include <vector>

#include "common/device/product_groups.h"
#include "common/recurrent/rows.h"
#include "common/stack/stack_memory.h"

namespace rondo::recurrent {

/// A stack whose schedule and memory are fixed.
struct Stack {
    Primitives& primitives;
    Problem problem;
    std::unique_ptr<Sweeper> sweeper;
    Schedule schedule;
    StackMemory memory;
    Reserve reserve;
};

void run_forward(const Stack& stack, const Tensors& tensors, std::byte* workspace);
void run_backward(const Stack& stack, const Tensors& tensors, std::byte* workspace);

/// What the two passes share in one call. Bulk operations queue up until flush(), to share launches.
class StackRun {
public:
    StackRun(const Stack& stack, const Tensors& tensors, std::byte* workspace);

protected:
    /// A task's sweep, all but its inputs and outputs.
    Sweep begin_sweep(const Task& task);
    /// The task's chunk of its layer's input, as a padded matrix of steps·batch rows.
    View input_matrix(const Task& task);
    /// The same if it takes no staging; else absent.
    View input_in_place(const Task& task) const;
    /// Whether input_matrix() would queue nothing.
    bool input_is_ready(const Task& task) const {
        return input_in_place(task) && (task.layer == 0 || m_inner_outputs_are_padded);
    }
    /// The task's chunk of that input as it lies, if its values need no change and its rows have no gaps.
    View ragged_input(const Task& task) const;
    /// A chunk as one matrix of steps·batch rows, if they are evenly spaced; else absent.
    View as_rows(View chunk, const Task& task, int64_t width) const;
    /// The task's chunk of a sequence as a padded matrix, if it already is one; else absent.
    View as_matrix(const View& sequence, const Task& task, int64_t width) const;
    /// Queues, once in a forward call, the zeros that make the inner outputs padded matrices.
    void pad_inner_outputs();
    /// Pads the task's chunk of a sequence into a lane's region.
    Transfer staging(const Task& task, Region region, const View& sequence, int64_t width) const;
    /// The dropout on the output of `layer`.
    RandomMask dropout_after(int layer) const;
    View between_layers(int turn) const;
    /// Both directions of an inner layer's forward output, side by side.
    View inner_output(int layer) const;

    static bool is_padded(const View& rows, int64_t width) {
        return width % kPack == 0 && rows.rows_aligned_to(kPack);
    }
    View chunk_view(Region region, int64_t width) const {
        return View::dense(region.in(m_workspace), m_storage, m_problem.batch, width);
    }
    static View in_run_order(const View& chunk, const Task& task) {
        return task.descends ? chunk.reversed(task.steps) : chunk;
    }
    const LaneMemory& lane_of(const Task& task) const { return m_stack.memory.lanes[task.lane]; }

    void queue(const Transfer& transfer) { m_transfers.push_back(transfer); }
    void queue(const RowFold& fold) { m_folds.push_back(fold); }
    void queue(const Matmul& product) { m_products.emplace_back(product).tf32 = m_problem.tf32; }
    void queue(const GroupedProduct& grouped) { m_group.emplace_back(grouped).product.tf32 = m_problem.tf32; }
    bool has_queued_transfers() const { return !m_transfers.empty(); }
    /// Runs the group, then the other products and the folds, and then the transfers, each in any order.
    void flush();
    /// Runs and flushes work(branch) for branches that share nothing.
    void in_branches(int branches, const std::function<void(int)>& work);
    void run_sweeps(std::span<const Sweep> sweeps) const;

    const Stack& m_stack;
    const Problem& m_problem;
    const Tensors& m_tensors;
    std::byte* m_workspace;
    DType m_storage;

private:
    View padded_weight(const Task& task, int kind);
    View input_sequence(const Task& task) const;
    Transfer input_staging(const Task& task) const;
    View step_controls(const Task& task) const;
    View zoneout_mask(const Task& task);
    void set_states(Sweep& sweep, const Task& task) const;

    std::vector<GroupedProduct> m_group;
    std::vector<Matmul> m_products;
    std::vector<RowFold> m_folds;
    std::vector<Transfer> m_transfers;
    Workspace m_matmul_workspace;
    bool m_inner_outputs_are_padded;
};

}  // namespace rondo::recurrent
