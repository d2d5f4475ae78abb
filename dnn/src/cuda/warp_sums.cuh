// A warp's sums for kernels that read both operands straight from global memory.
#pragma once

#include "cuda/mma.cuh"

namespace rondo::cuda {

/// 16 bytes from any address, an element at a time. Those from the `count`-th on are zeros. Only whole()
/// waits for the loads, so that many can be in flight.
template <class Element>
class RaggedLoad {
public:
    __device__ __forceinline__ void start(const Element* first, int count) {
#pragma unroll
        for (int index = 0; index < kCount; ++index) {
            m_bits[index] = 0;
            asm volatile("{.reg .pred wanted; setp.gt.s32 wanted, %2, %3; @wanted ld.global.u%4 %0, [%1];}"
                         : "+r"(m_bits[index])
                         : "l"(first + index), "r"(count), "r"(index), "n"(8 * sizeof(Element)));
        }
    }

    __device__ __forceinline__ uint4 whole() const {
        const auto word = [&](int index) {
            return kCount == 4
                       ? m_bits[index]
                       : __byte_perm(m_bits[2 * index % kCount], m_bits[(2 * index + 1) % kCount], 0x5410);
        };
        return {word(0), word(1), word(2), word(3)};
    }

private:
    static constexpr int kCount = sizeof(uint4) / sizeof(Element);
    unsigned m_bits[kCount];
};

/// For the lines from `first` on.
template <int first, class Element, int lines, int panels>
__device__ __forceinline__ void join_pieces(const RaggedLoad<Element> (&pieces)[lines][panels],
                                            uint4 (&loaded)[lines][panels]) {
#pragma unroll
    for (int index = first * panels; index < lines * panels; ++index)
        loaded[index / panels][index % panels] = pieces[index / panels][index % panels].whole();
}

template <Format format, int weight_fragments, int batch_fragments>
struct WarpSums {
    /// A thread has two lines of each weight fragment, and then one of each batch fragment.
    static constexpr int kWeightLines = 2 * weight_fragments;
    static constexpr int kLines = kWeightLines + batch_fragments;

    Sums of[weight_fragments][batch_fragments];

    /// `loaded` has 16 bytes of each line's depth for each panel.
    template <int panels>
    __device__ __forceinline__ void add(const uint4 (&loaded)[kLines][panels]) {
        if constexpr (format == Format::FLOAT32) {
            add_scaled(loaded);
        } else {
#pragma unroll
            for (int index = 0; index < panels * weight_fragments * batch_fragments; ++index) {
                const int batch = index % batch_fragments,
                          weight = index / batch_fragments % weight_fragments,
                          panel = index / (batch_fragments * weight_fragments);
                const uint4 first = loaded[2 * weight][panel], second = loaded[2 * weight + 1][panel],
                            operand = loaded[kWeightLines + batch][panel];
                add_words(of[weight][batch], weight_fragment({first.x, first.y}, {second.x, second.y}),
                          {operand.x, operand.y});
                add_words(of[weight][batch], weight_fragment({first.z, first.w}, {second.z, second.w}),
                          {operand.z, operand.w});
            }
        }
    }

private:
    /// Tensor cores would truncate.
    __device__ static unsigned to_tf32(unsigned bits) {
        asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
        return bits;
    }

    __device__ __forceinline__ static void add_words(Sums& sums, uint4 weights, uint2 operand) {
        if constexpr (format == Format::TF32) {
            weights = {to_tf32(weights.x), to_tf32(weights.y), to_tf32(weights.z), to_tf32(weights.w)};
            operand = {to_tf32(operand.x), to_tf32(operand.y)};
        }
        multiply_add<ElementOf<format>>(sums, weights, operand);
    }

    template <int panels>
    __device__ __forceinline__ void add_scaled(const uint4 (&loaded)[kLines][panels]) {
#pragma unroll
        for (int weight = 0; weight < weight_fragments; ++weight) {
            const uint4* const first = loaded[2 * weight];
            const uint4* const second = loaded[2 * weight + 1];
            const Scale scale(largest_in_line(fmaxf(largest_of<panels>(first), largest_of<panels>(second))));
            const auto fragment = [&](int k, int part) {
                return weight_fragment(SplitQuad(first[k], scale.up).part[part],
                                       SplitQuad(second[k], scale.up).part[part]);
            };
#pragma unroll
            for (int batch = 0; batch < batch_fragments; ++batch) {
                ScaledOperand<panels>(loaded[kWeightLines + batch])
                    .template add_product<parts_of(format)>(of[weight][batch], scale.down, fragment);
            }
        }
    }
};

}  // namespace rondo::cuda
