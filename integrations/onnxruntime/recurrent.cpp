#include "recurrent.h"

#include <algorithm>

#include "recurrent_weights.h"
#include "rondo/oprs/recurrent.h"
#include "sequence.h"
#include "workers.h"

namespace rondo::ort {
namespace {

template <class Operator, size_t gates>
class RecurrentKernel final : public Kernel {
public:
    RecurrentKernel(const Node& node, const Operator::Param& param, int threads)
        : m_node(node), m_param(param), m_workers(threads) {
        // Any query makes Rondo check the param, and say what it refuses.
        m_workers.lend(nullptr, [&](Operator& layer) { storage_bytes(layer, {1, 1}); });
    }

    bool take_constant(size_t index, const Tensor& constant) override {
        if (!std::ranges::contains(NodeWeights::kInputs, index)) return false;
        m_kept.keep(index, constant);
        const auto is_missing = [&](size_t input) {
            return m_node.has_input(input) && !m_kept.tensors()[input];
        };
        if (std::ranges::none_of(NodeWeights::kInputs, is_missing)) prepare_constants();
        return true;
    }

    void run(const Call& call) override {
        m_workers.lend(call.context(), [&](Operator& layer) {
            if (m_constants.weights) return run_with(layer, m_constants, call);
            NodeWeights::Tensors tensors = m_kept.tensors();
            for (const size_t input : NodeWeights::kInputs) {
                if (!tensors[input]) tensors[input] = call.input(input);
            }
            const NodeWeights weights = checked(tensors);
            const Scratch storage = call.scratch(storage_bytes(layer, sizes_of(weights)));
            run_with(layer, prepare(layer, weights, storage.get()), call);
        });
    }

private:
    struct Sizes {
        size_t input = 0, hidden = 0;
    };
    struct Prepared {
        Sizes sizes;
        std::shared_ptr<const PreparedWeights> weights;
    };

    static Sizes sizes_of(const NodeWeights& weights) {
        return {weights.input_size(), weights.hidden_size()};
    }
    size_t directions() const { return m_param.bidirectional ? 2 : 1; }
    TensorLayout one_step(Sizes sizes) const { return {{1, 1, sizes.input}, m_node.dtype}; }

    NodeWeights checked(const NodeWeights::Tensors& tensors) const {
        return {tensors, directions(), gates, m_node.attributes.hidden_size};
    }

    void configure(Operator& layer, Sizes sizes) const {
        layer.param() = m_param;
        layer.param().hidden_size = static_cast<uint32_t>(sizes.hidden);
    }

    size_t storage_bytes(Operator& layer, Sizes sizes) const {
        configure(layer, sizes);
        return layer.get_prepared_size_in_bytes(one_step(sizes));
    }

    Prepared prepare(Operator& layer, const NodeWeights& weights, Workspace storage) const {
        const Sizes sizes = sizes_of(weights);
        return {sizes, layer.prepare_weights(one_step(sizes), weights.views(), storage, GateOrder::ONNX)};
    }

    void prepare_constants() {
        m_workers.lend(nullptr, [&](Operator& layer) {
            const NodeWeights weights = checked(m_kept.tensors());
            m_storage.resize(storage_bytes(layer, sizes_of(weights)));
            m_constants = prepare(layer, weights, {m_storage.data(), m_storage.size()});
        });
        m_kept = {};
    }

    void run_with(Operator& layer, const Prepared& prepared, const Call& call) const {
        configure(layer, prepared.sizes);
        const Sequence given(
            call, {m_node.attributes.layout == 1, directions(), prepared.sizes.input, prepared.sizes.hidden});
        const RecurrentExtras extras{.lengths = given.lengths, .prepared = prepared.weights.get()};
        const auto exec = [&](const auto&... tensors) {
            const Scratch workspace = call.scratch(layer.get_workspace_in_bytes(tensors.layout..., extras));
            layer.exec(tensors..., workspace.get(), extras);
        };
        const TensorND none;
        if constexpr (std::is_same_v<Operator, LSTM>) {
            exec(given.x, given.hx, given.cx, none, given.y, given.hy, given.cy, none);
        } else {
            exec(given.x, given.hx, none, given.y, given.hy, none);
        }
        given.finish(call);
    }

    Node m_node;
    Operator::Param m_param;
    Workers<Operator> m_workers;
    KeptWeights m_kept;
    /// Set once every weight has proved constant.
    Prepared m_constants;
    std::vector<std::byte> m_storage;
};

}  // namespace

std::unique_ptr<Kernel> make_rnn_kernel(const Node& node, int threads) {
    return std::make_unique<RecurrentKernel<RNN, 1>>(node, rnn_param(node), threads);
}

std::unique_ptr<Kernel> make_gru_kernel(const Node& node, int threads) {
    return std::make_unique<RecurrentKernel<GRU, 3>>(node, gru_param(node), threads);
}

std::unique_ptr<Kernel> make_lstm_kernel(const Node& node, int threads) {
    return std::make_unique<RecurrentKernel<LSTM, 4>>(node, lstm_param(node), threads);
}

}  // namespace rondo::ort
