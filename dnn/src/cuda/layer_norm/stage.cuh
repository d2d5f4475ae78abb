#pragma once

#include "cuda/layer_norm/columns.cuh"

namespace rondo::cuda::row_norm {

/// One thread's share of one row in shared memory, in slots of a vector each. The slots of a warp's lanes
/// alternate. First comes a slot for each input's edges, if rows have any; then `kStatisticsSlots` for the
/// row's mean and rstd; then each input's vectors. The address is that of the second part, which makes every
/// offset a constant.
///
/// Accesses are in assembly because nvcc would keep what one phase read in registers for the next.
template <class Owned, int kStatisticsSlots>
class Stage {
    using T = typename Owned::T;
    using Real = typename Owned::Real;
    using Vector = typename Owned::Vector;
    using Edge = typename Owned::Edge;
    using VectorWords = Words<T, Owned::kLanes>;

public:
    static constexpr int kSlotStride = kWarpSize * kVectorBytes;
    /// An asynchronous copy moves no less than four bytes, so a 16-bit edge comes with its neighbour.
    static constexpr int kEdgeLanes = sizeof(Real) / sizeof(T);

    /// Neighbouring threads have neighbouring slots and edges.
    __device__ int edge_lane() const { return address / kVectorBytes % kEdgeLanes; }

    uint32_t address;

    /// Arbitrary for a run that the thread does not own.
    __device__ typename Vector::Numbers read(int input, Vector vector) const {
        const VectorWords words = load_slot(slot(input, vector));
        typename Vector::Numbers numbers;
#pragma unroll
        for (int i = 0; i < Owned::kLanes; ++i) numbers[i] = words.template widened<Real>(i);
        return numbers;
    }
    __device__ typename Edge::Numbers read(int input, Edge edge) const {
        return {convert<Real>(element_at<T>(slot(input, edge))[edge_lane()])};
    }
    __device__ Real statistic(int index) const { return element_at<Real>(address)[index]; }

    __device__ void write(int input, Vector vector, const typename Vector::Numbers& numbers) const {
        store_slot(slot(input, vector), VectorWords::rounding(numbers.data()));
    }
    __device__ void write(int input, Edge edge, const typename Edge::Numbers& numbers) const {
        element_at<T>(slot(input, edge))[edge_lane()] = convert<T>(numbers[0]);
    }

    /// These start copies. A vector is aligned, and an edge is at edge_lane() in its word.
    __device__ void fetch(int input, Vector vector, const T* from) const {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(slot(input, vector)),
                     "l"(from)
                     : "memory");
    }
    __device__ void fetch(int input, Edge edge, const T* from) const {
        fetch_word(slot(input, edge),
                   reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) & -sizeof(Real)));
    }
    __device__ void fetch_statistic(int index, const Real* from) const {
        fetch_word(address + index * sizeof(Real), from);
    }

    /// Copies at once, an element at a time.
    __device__ void gather(int input, Vector vector, const T* from) const {
        store_slot(slot(input, vector), gathered(from));
    }
    __device__ void gather(int input, Edge edge, const T* from) const {
        element_at<T>(slot(input, edge))[edge_lane()] = *from;
    }

private:
    __device__ uint32_t slot(int input, Vector vector) const {
        return address + (kStatisticsSlots + input * Owned::kVectors + vector.index) * kSlotStride;
    }
    __device__ uint32_t slot(int input, Edge edge) const {
        return address - (1 + input) * kSlotStride + edge.index * static_cast<int>(sizeof(Real));
    }

    template <class Number>
    __device__ static Number* element_at(uint32_t place) {
        return static_cast<Number*>(__cvta_shared_to_generic(place));
    }

    __device__ static VectorWords load_slot(uint32_t place) {
        VectorWords words;
        asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words.word[0]), "=r"(words.word[1]), "=r"(words.word[2]), "=r"(words.word[3])
                     : "r"(place)
                     : "memory");
        return words;
    }

    __device__ static void store_slot(uint32_t place, const VectorWords& words) {
        *element_at<VectorWords>(place) = words;
    }

    __device__ static void fetch_word(uint32_t place, const void* from) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(place), "l"(from), "n"(sizeof(Real))
                     : "memory");
    }
};

}  // namespace rondo::cuda::row_norm
