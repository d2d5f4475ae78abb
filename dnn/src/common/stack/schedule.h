#pragma once

#include <vector>

#include "common/device/primitives.h"
#include "common/stack/sweep.h"

namespace rondo::recurrent {

/// One sweep's work on one chunk of time.
struct Task {
    int lane;
    int layer;
    int direction;
    /// The index of its states and weights.
    int sweep;
    int64_t first_step;
    int64_t steps;
    /// It runs from its last step to its first.
    bool descends;
    /// It is its sweep's first or last chunk to run.
    bool starts, ends;
    /// The layer's other direction has had this chunk, or comes earlier in the same wave.
    bool follows_other_direction;
    /// In a chain: it takes its input from the task before it, and it hands its results to the next.
    bool is_fed, feeds;
};

/// Orders a stack's work into waves of independent tasks. Time is cut into chunks, so that scratch does not
/// grow with T. The lanes of a wave are a layer's two directions, or several layers of a one-way stack,
/// each a chunk behind the one that feeds it.
struct Schedule {
    int layers_at_once = 1;
    int64_t chunk_steps = 1;
    /// For the backward pass of a single step without resets: the sweep leaves in h_out only what does not
    /// pass through weight_hh, and the stack adds the rest among its bulk products.
    bool defers_state_product = false;
    /// The layers of a wave have the same chunk, and the sweeper passes each one's results to the next.
    bool chains_layers = false;

    /// The longest even chunks whose inputs, and gates if they pass through memory, fit the scratch budget.
    static Schedule within_budget(const Problem& problem, DType storage, int layers_at_once,
                                  bool stores_gates = true);

    int lanes(const Problem& problem) const { return layers_at_once * problem.directions; }
    int64_t chunks(const Problem& problem) const { return ceil_div(problem.steps, chunk_steps); }
    /// Microseconds, leaving out the arithmetic of the bulk products that every algorithm has.
    double cost(const Problem& problem, double run_cost, double step_cost,
                bool has_bulk_products = true) const;
    /// The same with the work that some sweeps spare the stack: x·weight_ih, and a padded copy of x.
    double whole_cost(const Problem& problem, const Primitives& primitives,
                      const Sweeper::Needs& needs) const;

    void for_each_wave(const Problem& problem, auto run) const {
        std::vector<Task> tasks;
        for (int done = 0; done < problem.layers; done += layers_at_once) {
            const int layers = std::min(layers_at_once, problem.layers - done);
            for (int64_t wave = 0; wave < chunks(problem) + lag(layers - 1); ++wave) {
                fill_wave(tasks, problem, done, layers, wave);
                run(tasks);
            }
        }
    }

private:
    /// The waves by which a layer trails one that is `distance` ahead of it.
    int64_t lag(int64_t distance) const { return chains_layers ? 0 : distance; }
    void fill_wave(std::vector<Task>& tasks, const Problem& problem, int done, int layers,
                   int64_t wave) const;
};

}  // namespace rondo::recurrent
