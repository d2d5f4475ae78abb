#include "common/elemwise/pack_loop.h"
#include "cuda/layer_platform.cuh"
#include "cuda/layers.h"

namespace rondo::cuda {

std::unique_ptr<Algorithm<elemwise::Problem, elemwise::Tensors>> make_elemwise(const Context& context) {
    return elemwise::make_pack_loop<float>("packs", LayerPlatform{{&context}}, kBytesPerMicrosecond);
}

}  // namespace rondo::cuda
