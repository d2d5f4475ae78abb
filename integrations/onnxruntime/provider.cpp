#include "provider.h"

#include <algorithm>
#include <map>

#include "layer_norm.h"
#include "recurrent.h"
#include "thread_count.h"

namespace rondo::ort {
namespace {

struct OnnxOperator {
    KernelMaker make_kernel;
    /// The opsets that gave it a new definition. A later definition is left alone until someone has read it.
    std::vector<int> versions;
};

const std::map<std::string, OnnxOperator>& operators() {
    static const std::map<std::string, OnnxOperator> all{
        {"RNN", {make_rnn_kernel, {7, 14, 22}}},
        {"GRU", {make_gru_kernel, {7, 14, 22}}},
        {"LSTM", {make_lstm_kernel, {7, 14, 22}}},
        {"LayerNormalization", {make_layer_norm_kernel, {17}}}};
    return all;
}

class Provider : public OrtEp {
public:
    Provider(Ort::ConstSessionOptions options, const OrtLogger* logger)
        : OrtEp{}, m_logger(logger), m_threads(thread_count(options)) {
        ort_version_supported = kApiVersion;
        GetName = [](const OrtEp*) noexcept { return kProviderName; };
        GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
            return status_of([&] { of(self).claim_nodes(Ort::ConstGraph(graph), claims); });
        };
        GetKernelRegistry = [](OrtEp* self, const OrtKernelRegistry** registry) noexcept -> OrtStatus* {
            *registry = of(self).m_registry;
            return nullptr;
        };
        for (const auto& [type, definition] : operators()) {
            for (const int version : definition.versions) register_kernel(type, version);
        }
    }

    static Provider& of(OrtEp* self) { return *static_cast<Provider*>(self); }

private:
    void register_kernel(const std::string& type, int version) {
        const Ort::KernelDef definition = Ort::KernelDefBuilder()
                                              .SetOperatorType(type.c_str())
                                              .SetDomain("")
                                              .SetSinceVersion(version, version)
                                              .SetExecutionProvider(kProviderName)
                                              .Build();
        const auto create = [](void* self, const OrtKernelInfo* info, OrtKernelImpl** kernel) {
            return status_of(
                [&] { *kernel = static_cast<Provider*>(self)->create_kernel(Ort::ConstKernelInfo(info)); });
        };
        Ort::ThrowOnError(m_registry.AddKernel(definition, create, this));
    }

    /// The runtime calls this for the main graph and for each subgraph.
    void claim_nodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) {
        for (const Ort::ConstNode& given : graph.GetNodes()) {
            if (!given.GetDomain().empty() || !operators().contains(given.GetOperatorType())) continue;
            if (const std::string owner = given.GetEpName(); !owner.empty() && owner != kProviderName)
                continue;
            const Node node(given);
            try {
                admit(node, given.GetSinceVersion());
                Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddSingleNode(claims, given));
            } catch (const Error& reason) {
                const std::string message =
                    text("Rondo leaves the ", node.label(), " to the default provider: ", reason.what());
                ORT_CXX_LOG(m_logger, ORT_LOGGING_LEVEL_WARNING, message.c_str());
            }
        }
    }

    /// Throws the reason why Rondo cannot run the node.
    void admit(const Node& node, int version) {
        const OnnxOperator& definition = operators().at(node.type);
        if (!std::ranges::contains(definition.versions, version))
            fail("Rondo does not know its definition of opset ", version);
        definition.make_kernel(node, m_threads);
        const std::vector<std::string>& activations = node.attributes.activations;
        if (m_activations.try_emplace(node.label(), activations).first->second != activations)
            fail(
                "a node of that name in another subgraph has other activations; give each a name of its own");
    }

    OrtKernelImpl* create_kernel(Ort::ConstKernelInfo info) const {
        Node node(info);
        const auto noted = m_activations.find(node.label());
        if (noted == m_activations.end())
            fail("the ", node.label(), " was renamed after Rondo had claimed it; give it a name of its own");
        node.attributes.activations = noted->second;
        std::unique_ptr<Kernel> kernel = operators().at(node.type).make_kernel(node, m_threads);
        return hand_over(std::move(kernel), std::move(node), info);
    }

    Ort::Logger m_logger;
    int m_threads;
    Ort::KernelRegistry m_registry;
    /// By the label of each claimed node: the one attribute that its kernel cannot read.
    std::map<std::string, std::vector<std::string>> m_activations;
};

}  // namespace

OrtEp* create_provider(Ort::ConstSessionOptions options, const OrtLogger* logger) {
    return new Provider(options, logger);
}

void release_provider(OrtEp* provider) { delete &Provider::of(provider); }

}  // namespace rondo::ort
