#include "common/recurrent/prepared_weights.h"

#include "common/recurrent/weights.h"

namespace rondo {
namespace {

using recurrent::Model;
using recurrent::WeightShape;

/// For each of Rondo's gates, its position in the given order.
std::array<int, 4> gate_positions(GateOrder order, int kind, int64_t gates) {
    if (order == GateOrder::RONDO || gates == 1) return {0, 1, 2, 3};
    if (kind == recurrent::kPeepholeWeight)
        return order == GateOrder::ONNX ? std::array{0, 2, 1, 0} : std::array{0, 1, 2, 0};
    if (gates == 3) return {1, 0, 2, 0};
    return order == GateOrder::ONNX ? std::array{0, 2, 3, 1} : std::array{0, 2, 1, 3};
}

/// Calls place(sweep, kind, shape, region) for each weight, and returns the bytes of all.
size_t lay_out(const Model& model, DType storage, auto place) {
    MemoryPlan plan;
    for_each_weight(model, [&](int sweep, int kind, const WeightShape& shape) {
        place(sweep, kind, shape, plan.book(shape.padded_extent().elements(), storage));
    });
    return plan.bytes();
}

const char* format_of(const Backend& backend) {
    const auto* packer = dynamic_cast<const WeightPacker*>(&backend);
    return packer != nullptr ? packer->packed_format() : backend.name();
}

size_t packed_bytes(const Backend& backend, const Model& model) {
    const auto* packer = dynamic_cast<const WeightPacker*>(&backend);
    return packer != nullptr ? MemoryPlan::with_slack(packer->packed_bytes(model)) : 0;
}

}  // namespace

size_t PreparedWeights::storage_bytes(Backend& backend, const Model& model) {
    return lay_out(model, backend.primitives().storage_dtype(model.dtype), [](auto&&...) {}) +
           packed_bytes(backend, model);
}

PreparedWeights::PreparedWeights(Backend& backend, const Model& model,
                                 const std::vector<recurrent::WeightSet>& weights, GateOrder order,
                                 std::byte* storage)
    : m_format(format_of(backend)), m_model(model), m_storage{storage, 0}, m_sets(model.sweeps()) {
    const DType storage_dtype = backend.primitives().storage_dtype(model.dtype);
    std::vector<Transfer> transfers;
    m_storage.size =
        lay_out(model, storage_dtype, [&](int sweep, int kind, const WeightShape& shape, Region region) {
            m_sets[sweep][kind] = region.in(storage);
            const Transfer whole =
                shape.padding(region.in(storage), storage_dtype, weights[sweep][kind], model.dtype);
            const auto positions = gate_positions(order, kind, shape.extent().steps);
            for (int gate = 0; gate < shape.extent().steps; ++gate) {
                Transfer& one = transfers.emplace_back(whole);
                one.destination = whole.destination.from(gate);
                one.source = whole.source.from(positions[gate]);
                one.extent.steps = 1;
            }
        });
    backend.primitives().transfer(transfers);
    if (const size_t bytes = packed_bytes(backend, model); bytes != 0) {
        m_packed = MemoryPlan::aligned(storage + m_storage.size);
        m_storage.size += bytes;
        dynamic_cast<WeightPacker&>(backend).pack(model, m_sets, m_packed);
    }
}

bool PreparedWeights::serves(const Backend& backend, const Model& model) const {
    return std::string_view(m_format) == format_of(backend) && m_model == model;
}

}  // namespace rondo
