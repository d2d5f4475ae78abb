#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "bench/cuda/plain_kernels.h"
#include "harness/cuda_check.h"

namespace rondo::bench {
namespace {

constexpr int kThreads = 256;

template <class T>
struct alignas(16) Vector {
    static constexpr int kLanes = 16 / sizeof(T);
    T lane[kLanes];
};

/// A tensor that repeats after `period` vectors.
struct Repeating {
    const void* data;
    unsigned period;
};

template <class T>
__device__ Vector<T> fetch(const void* data, unsigned index) {
    return static_cast<const Vector<T>*>(data)[index];
}

template <class T>
__device__ Vector<T> fetch(Repeating source, unsigned index) {
    return fetch<T>(source.data, index % source.period);
}

template <class Function, class T>
__device__ Vector<T> map_lanes(const Vector<T> first, const auto... others) {
    Vector<T> result;
    for (int i = 0; i < Vector<T>::kLanes; ++i)
        result.lane[i] = Function{}(static_cast<float>(first.lane[i]), static_cast<float>(others.lane[i])...);
    return result;
}

template <class Function, class T, class... Source>
__global__ void map_kernel(unsigned vectors, Vector<T>* dst, Source... sources) {
    const unsigned index = blockIdx.x * kThreads + threadIdx.x;
    if (index < vectors) dst[index] = map_lanes<Function>(fetch<T>(sources, index)...);
}

unsigned vectors_in(const TensorND& tensor) { return (tensor.layout.span().dist_byte() + 15) / 16; }

template <class Function, class... Source>
void map(cudaStream_t stream, const TensorND& dst, Source... sources) {
    const unsigned vectors = vectors_in(dst);
    const auto launch = [&]<class T>(T) {
        map_kernel<Function><<<(vectors + kThreads - 1) / kThreads, kThreads, 0, stream>>>(
            vectors, static_cast<Vector<T>*>(dst.raw_ptr()), sources...);
    };
    switch (dst.layout.dtype.enumv()) {
        case DTypeEnum::Float16: launch(__half{}); break;
        case DTypeEnum::BFloat16: launch(__nv_bfloat16{}); break;
        default: launch(float{});
    }
    harness::check(cudaGetLastError());
}

struct Sum {
    template <class... Term>
    __device__ float operator()(Term... terms) const {
        return (terms + ...);
    }
};

struct ResidualBlock {
    __device__ float operator()(float product, float bias, float first, float second) const {
        const float x = product + bias;
        return 0.5F * x * (1 + erff(x * 0.70710678F)) + first + second;
    }
};

}  // namespace

void plain_copy(const TensorND& x, const TensorND& dst, cudaStream_t stream) {
    map<Sum>(stream, dst, x.raw_ptr());
}

void plain_add(const TensorND& x, const TensorND& y, const TensorND& dst, cudaStream_t stream) {
    map<Sum>(stream, dst, x.raw_ptr(), y.raw_ptr());
}

void plain_residual_block(const TensorND& dst, const TensorND& bias, const TensorND& first,
                          const TensorND& second, cudaStream_t stream) {
    map<ResidualBlock>(stream, dst, dst.raw_ptr(), Repeating{bias.raw_ptr(), vectors_in(bias)},
                       first.raw_ptr(), second.raw_ptr());
}

}  // namespace rondo::bench
