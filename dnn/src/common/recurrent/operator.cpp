#include "common/recurrent/call_signature.h"
#include "common/recurrent/describe.h"
#include "common/recurrent/layouts.h"
#include "common/recurrent/prepared_weights.h"
#include "common/recurrent/rows.h"
#include "common/recurrent/tensors.h"
#include "common/recurrent/weights.h"

namespace rondo::recurrent {
namespace {

/// Runs action(problem, storage dtype) on a call whose layouts are right, and names the operator in any
/// Error.
auto with_problem(Backend& backend, const Call& call, auto action) {
    return on_behalf_of([&] { return operator_name(call); },
                        [&] {
                            const Problem problem = describe(call);
                            const DType storage = backend.primitives().storage_dtype(problem.dtype);
                            check_layouts(problem, call, storage);
                            return action(problem, storage);
                        });
}

Call call_about(const AnyParam& param, const TensorLayout& x) {
    Call call{param};
    call.bind(X, x);
    return call;
}

}  // namespace

/// Keeps the latest problem and its plan, since a runtime repeats one call many times.
class OperatorCore::Planner {
public:
    const RecurrentProposal& plan(Backend& backend, const Call& call, const ExecutionPolicy& policy) {
        m_given.assign(call);
        if (m_chosen.plan && m_given == m_planned && policy == m_policy) return m_chosen;
        with_problem(backend, call, [&](const Problem& problem, DType) {
            if (m_chosen.plan && problem == m_problem && policy == m_policy) return;
            backend.on_device([&] { m_chosen = backend.tables.recurrent.choose(problem, policy); });
            m_problem = problem;
            m_policy = policy;
        });
        m_planned = m_given;
        return m_chosen;
    }

    const Problem& problem() const { return m_problem; }

private:
    CallSignature m_given, m_planned;
    Problem m_problem;
    ExecutionPolicy m_policy;
    RecurrentProposal m_chosen;
};

OperatorCore::OperatorCore(Handle* handle) : OperatorBase(handle), m_planner(std::make_unique<Planner>()) {}
OperatorCore::~OperatorCore() = default;

TensorLayout OperatorCore::deduce(const Call& call, Role output) const {
    return with_problem(backend(), call, [&](const Problem& problem, DType storage) {
        return deduced_layout(problem, call, output, storage);
    });
}

size_t OperatorCore::workspace_size(const Call& call) {
    return m_planner->plan(backend(), call, execution_policy()).workspace_in_bytes();
}

std::vector<AlgorithmInfo> OperatorCore::algorithms(const Call& call) const {
    return with_problem(backend(), call, [&](const Problem& problem, DType) {
        std::vector<AlgorithmInfo> infos;
        backend().on_device(
            [&] { infos = backend().tables.recurrent.describe(problem, execution_policy()); });
        return infos;
    });
}

void OperatorCore::run(const Call& call, Workspace workspace) {
    const RecurrentProposal& chosen = m_planner->plan(backend(), call, execution_policy());
    const auto check_and_run = [&] {
        const Problem& problem = m_planner->problem();
        MemoryCheck check(backend());
        check_memory(check, problem, call, backend());
        check.add_workspace(workspace, chosen.workspace_in_bytes());
        check.refuse_overlap();
        chosen.plan->run(collect_tensors(problem, call), MemoryPlan::aligned(workspace.raw_ptr));
    };
    // By reference, std::function allocates nothing.
    on_behalf_of([&] { return operator_name(call); }, [&] { backend().on_device(std::cref(check_and_run)); });
    set_last_algorithm(chosen.algorithm);
}

std::vector<LayerWeights> OperatorCore::split(const AnyParam& param, const TensorLayout& x,
                                              const TensorND& flat) const {
    Call call = call_about(param, x);
    call.bind(WEIGHTS, flat);
    return with_problem(backend(), call, [&](const Problem& problem, DType) {
        const std::vector<WeightSet> sets = split_flat(problem, flat.raw_ptr());
        std::vector<LayerWeights> layers(sets.size());
        for_each_weight(problem, [&](int sweep, int kind, const WeightShape& shape) {
            layers[sweep].*
                kWeightMembers[kind].tensor = {sets[sweep][kind], {shape.public_shape(), problem.dtype}};
        });
        return layers;
    });
}

size_t OperatorCore::prepared_size(const AnyParam& param, const TensorLayout& x) const {
    return with_problem(backend(), call_about(param, x), [&](const Problem& problem, DType) {
        return PreparedWeights::storage_bytes(backend(), problem);
    });
}

std::shared_ptr<const PreparedWeights> OperatorCore::prepare(const Call& call, Workspace storage,
                                                             GateOrder order) {
    return with_problem(backend(), call, [&](const Problem& problem, DType) {
        const size_t needed = PreparedWeights::storage_bytes(backend(), problem);
        if (storage.size < needed) fail("storage: expected at least {} bytes, got {}", needed, storage.size);
        if (order > GateOrder::HASTE)
            fail("order: expected RONDO, ONNX or HASTE, got {}", static_cast<int>(order));
        Call weights_only = call;
        weights_only.layouts[X] = nullptr;
        std::shared_ptr<const PreparedWeights> prepared;
        backend().on_device([&] {
            MemoryCheck check(backend());
            check_memory(check, problem, weights_only, backend());
            check.add_bytes({"storage"}, storage.raw_ptr, needed, MemoryCheck::WRITE, Reserve::kAlignment);
            check.refuse_overlap();
            prepared = std::make_shared<PreparedWeights>(
                backend(), problem, collect_tensors(problem, weights_only).weights, order, storage.raw_ptr);
        });
        return prepared;
    });
}

}  // namespace rondo::recurrent
