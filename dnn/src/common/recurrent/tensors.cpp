#include "common/recurrent/tensors.h"

#include "common/recurrent/describe.h"
#include "common/recurrent/layouts.h"
#include "common/recurrent/prepared_weights.h"
#include "common/recurrent/rows.h"
#include "common/recurrent/weights.h"

namespace rondo::recurrent {
namespace {

/// Views the last three axes; a layout with fewer has one step.
View view_of(void* data, const TensorLayout& layout) {
    if (layout.is_empty()) return {};
    // The stride of an axis of extent 1 is arbitrary, so a harmless one takes its place.
    const auto stride = [&](size_t from_end, int64_t otherwise) -> int64_t {
        if (from_end > layout.ndim || layout[layout.ndim - from_end] == 1) return otherwise;
        return layout.stride[layout.ndim - from_end];
    };
    return {static_cast<std::byte*>(data), stride(3, 0), stride(2, 0), stride(1, 1), layout.dtype.enumv()};
}

/// An inference call may write a final state over the initial one.
bool updates_in_place(const Problem& problem, const Call& call, Role role) {
    if ((role != HX && role != CX) || problem.backward || is_training(call.param)) return false;
    const Role final_state = role == HX ? HY : CY;
    if (call.layouts[final_state] == nullptr || call.pointers[role] != call.pointers[final_state])
        return false;
    return call.layouts[role]->eq_layout(*call.layouts[final_state]);
}

void add_separate(MemoryCheck& check, const char* argument, const std::vector<LayerWeights>* layers,
                  MemoryCheck::Access access) {
    if (layers == nullptr) return;
    for (int sweep = 0; sweep < std::ssize(*layers); ++sweep) {
        for (const WeightMember& member : kWeightMembers) {
            const TensorND& tensor = (*layers)[sweep].*member.tensor;
            check.add({argument, sweep, member.name}, tensor.raw_ptr(), tensor.layout, access);
        }
    }
}

void check_weight_forms(const Problem& problem, const Call& call) {
    if (problem.single_step) return;
    const int forms = static_cast<int>(is_present(call.layouts[WEIGHTS])) +
                      static_cast<int>(call.separate_weights != nullptr) + static_cast<int>(problem.prepared);
    if (forms != 1)
        fail("weights: expected exactly one of the flat, separate and prepared forms, got {}", forms);
    if (is_present(call.layouts[DWEIGHTS]) && call.separate_dweights != nullptr) {
        fail("dweights: expected the flat or the separate form, got both");
    }
}

void check_host_lengths(const Problem& problem, const TensorND& lengths) {
    for (int64_t row = 0; row < problem.batch; ++row) {
        const int32_t length = lengths.ptr<int32_t>()[row];
        if (length < 0 || length > problem.steps)
            fail("lengths: expected 0 to {}, got {} in row {}", problem.steps, length, row);
    }
}

void check_extras(MemoryCheck& check, const Problem& problem, const RecurrentExtras& extras,
                  const Backend& backend) {
    const auto add = [&](const char* name, const TensorND& extra) {
        check.add({name}, extra.raw_ptr(), extra.layout, MemoryCheck::READ);
    };
    add("lengths", extras.lengths);
    add("resets", extras.resets);
    add("zoneout_mask", extras.zoneout_mask);
    add("random_state", extras.random_state);
    const bool draws = problem.dropout > 0 || (problem.masks_zoneout && extras.zoneout_mask.layout.ndim == 0);
    if (draws && extras.random_state.layout.ndim == 0) {
        fail("random_state: expected Int64 [2] to draw the dropout or zoneout masks, got none");
    }
    if (problem.has_lengths && backend.uses_host_memory()) check_host_lengths(problem, extras.lengths);
    if (!problem.prepared) return;
    if (!extras.prepared->serves(backend, problem)) {
        fail("prepared: these weights were prepared for another backend, param, input width or dtype");
    }
    const Workspace storage = extras.prepared->storage();
    check.add_bytes({"prepared"}, storage.raw_ptr, storage.size, MemoryCheck::READ);
}

std::byte* pointer_if_present(void* pointer, const TensorLayout* layout) {
    return layout == nullptr || layout->is_empty() ? nullptr : static_cast<std::byte*>(pointer);
}

std::vector<WeightSet> weight_sets(const Problem& problem, const Call& call, bool gradients) {
    const auto pointer = [&](Role weight, Role gradient) {
        const Role role = gradients ? gradient : weight;
        return pointer_if_present(call.pointers[role], call.layouts[role]);
    };
    if (problem.single_step) {
        return {{pointer(WEIGHT_IH, DWEIGHT_IH), pointer(WEIGHT_HH, DWEIGHT_HH), pointer(BIAS_IH, DBIAS_IH),
                 pointer(BIAS_HH, DBIAS_HH)}};
    }
    const auto* separate = gradients ? call.separate_dweights : call.separate_weights;
    if (separate == nullptr) return split_flat(problem, pointer(WEIGHTS, DWEIGHTS));
    std::vector<WeightSet> sets(problem.sweeps());
    for_each_weight(problem, [&](int sweep, int kind, const WeightShape&) {
        const TensorND& tensor = (*separate)[sweep].*kWeightMembers[kind].tensor;
        sets[sweep][kind] = pointer_if_present(tensor.raw_ptr(), &tensor.layout);
    });
    return sets;
}

void collect_extras(Tensors& tensors, const Problem& problem, const RecurrentExtras& extras) {
    if (problem.has_lengths) tensors.lengths = extras.lengths.ptr<int32_t>();
    if (extras.random_state.layout.ndim != 0) tensors.random_state = extras.random_state.ptr<int64_t>();
    if (problem.has_resets) {
        const ptrdiff_t* stride = extras.resets.layout.stride;
        tensors.resets = {static_cast<std::byte*>(extras.resets.raw_ptr()), stride[0], stride[1], 1,
                          DTypeEnum::Uint8};
    }
    tensors.zoneout_mask =
        View::dense(pointer_if_present(extras.zoneout_mask.raw_ptr(), &extras.zoneout_mask.layout),
                    problem.dtype, problem.batch, problem.state_size());
}

}  // namespace

void check_memory(MemoryCheck& check, const Problem& problem, const Call& call, Backend& backend) {
    check_weight_forms(problem, call);
    for (int index = 0; index < ROLE_COUNT; ++index) {
        const auto role = static_cast<Role>(index);
        if (call.layouts[role] == nullptr || updates_in_place(problem, call, role)) continue;
        if (role == RESERVE && !problem.has_reserve) continue;
        check.add({role_name(role)}, call.pointers[role], *call.layouts[role],
                  is_output(problem, role) ? MemoryCheck::WRITE : MemoryCheck::READ,
                  role == RESERVE ? Reserve::kAlignment : 0);
    }
    add_separate(check, "weights", call.separate_weights, MemoryCheck::READ);
    add_separate(check, "dweights", call.separate_dweights, MemoryCheck::WRITE);
    if (call.extras != nullptr) check_extras(check, problem, *call.extras, backend);
}

Tensors collect_tensors(const Problem& problem, const Call& call) {
    Tensors tensors;
    for (const Role role : {X, HX, CX, Y, HY, CY, DX, DHX, DCX, DY, DHY, DCY, GATES}) {
        if (call.layouts[role] != nullptr)
            tensors.views[role] = view_of(call.pointers[role], *call.layouts[role]);
    }
    tensors.weights = problem.prepared ? call.extras->prepared->sets() : weight_sets(problem, call, false);
    if (problem.prepared) tensors.packed_weights = call.extras->prepared->packed();
    if (problem.backward) tensors.weight_gradients = weight_sets(problem, call, true);
    if (problem.has_reserve) tensors.reserve = static_cast<std::byte*>(call.pointers[RESERVE]);
    if (call.extras != nullptr) collect_extras(tensors, problem, *call.extras);
    return tensors;
}

}  // namespace rondo::recurrent
