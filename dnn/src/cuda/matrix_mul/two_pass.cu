#include "common/matrix_mul/two_pass.h"
#include "cuda/layer_platform.cuh"
#include "cuda/layers.h"

namespace rondo::cuda {

std::unique_ptr<matrix_mul::MatrixMulAlgorithm> make_cublas_lt_product(const Context& context,
                                                                       Primitives& primitives) {
    constexpr double kProductsPerCycle = 100;
    constexpr double kTensorCoreGain = 16;
    const matrix_mul::Speed speed{context.multiprocessors * kProductsPerCycle * kCyclesPerMicrosecond,
                                  kBytesPerMicrosecond, kTensorCoreGain, 1.5 * kLaunchMicroseconds};
    return matrix_mul::make_two_pass("cublas_lt", primitives, speed,
                                     matrix_mul::epilogue_pass<float>(LayerPlatform{{&context}}));
}

}  // namespace rondo::cuda
