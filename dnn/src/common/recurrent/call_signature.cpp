#include "common/recurrent/call_signature.h"

#include <algorithm>

#include "common/recurrent/weights.h"

namespace rondo::recurrent {

void CallSignature::assign(const Call& call) {
    m_param = call.param;
    m_words.clear();
    for (const TensorLayout* layout : call.layouts) add(layout);
    add(call.separate_weights);
    add(call.separate_dweights);
    if (call.extras == nullptr) return;
    const RecurrentExtras& extras = *call.extras;
    for (const TensorND* extra :
         {&extras.lengths, &extras.resets, &extras.zoneout_mask, &extras.random_state})
        add(&extra->layout);
    m_words.push_back(extras.prepared != nullptr ? 1 : 0);
}

/// The roles that an operator lacks are the same at every call.
void CallSignature::add(const TensorLayout* layout) {
    if (layout == nullptr) return;
    m_words.push_back(static_cast<int64_t>(layout->ndim));
    if (layout->ndim == 0) return;
    m_words.push_back(static_cast<int64_t>(layout->dtype.enumv()));
    for (size_t axis = 0; axis < std::min(layout->ndim, TensorShape::MAX_NDIM); ++axis) {
        m_words.push_back(static_cast<int64_t>(layout->shape[axis]));
        m_words.push_back(layout->stride[axis]);
    }
}

void CallSignature::add(const std::vector<LayerWeights>* layers) {
    m_words.push_back(layers != nullptr ? std::ssize(*layers) : -1);
    if (layers == nullptr) return;
    for (const LayerWeights& layer : *layers) {
        for (const WeightMember& member : kWeightMembers) add(&(layer.*member.tensor).layout);
    }
}

}  // namespace rondo::recurrent
