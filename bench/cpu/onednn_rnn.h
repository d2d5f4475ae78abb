#pragma once

#include <array>

#include "bench/cpu/onednn.h"
#include "bench/recurrent_run.h"

namespace rondo::bench {

/// Computes a workload from Rondo's inputs. All reordering of weights is done beforehand, for training too.
class OnednnRnn {
public:
    struct Method {
        Onednn::Type type;
        /// oneDNN takes several layers at once only in one direction and with I = H.
        uint32_t layers_at_once;
    };

    /// Throws dnnl::error if oneDNN lacks the method.
    OnednnRnn(Onednn& onednn, Handle& handle, const Workload& workload, const harness::Arguments& arguments,
              Method method);

    void run() const;
    /// The latest run's outputs and gradients in Rondo's layouts.
    RecurrentRun::Tensors results();
    size_t scratch_bytes() const;

private:
    using Arguments = BoundPrimitive::Arguments;
    using Description = dnnl::memory::desc;
    /// weights_layer, weights_iter and bias, in the plain layouts ldgoi and ldgo.
    using Weights = std::array<dnnl::memory, 3>;

    struct Stage {
        uint32_t first_layer;
        Arguments arguments;
        dnnl::primitive_desc forward;
    };

    void add_forward(uint32_t first_layer);
    void add_backward(Stage& stage, const Stage* above);
    dnnl::primitive_desc describe(const Stage& stage, bool backward) const;
    Arguments with_weights_for(const dnnl::primitive_desc& pass, Arguments arguments) const;

    /// Rondo's own memory for a whole sequence, or for the states of a stage's layers.
    dnnl::memory given(harness::Role role, const Stage& stage) const;
    dnnl::memory imported(harness::Role role, const Stage& stage, Onednn::Type type) const;
    Weights plain_weights(const Stage& stage) const;
    /// Calls visit(Rondo's values, the start of oneDNN's) for each gate's block.
    void for_each_block(const Stage& stage, float* flat, const Weights& plain, const auto& visit) const;

    Onednn& m_onednn;
    Handle& m_handle;
    Workload m_workload;
    harness::Arguments m_given;
    Method m_method;
    bool m_lstm, m_gru;
    std::vector<float> m_flat;
    std::vector<Stage> m_stages;
    std::vector<BoundPrimitive> m_calls;
};

}  // namespace rondo::bench
