// Vectors of floats, and their moves to and from each dtype. All of simd/ lives in one namespace per
// instruction set, so that the linker never swaps one set's copy of a function for another's.
#pragma once

#include <hwy/highway.h>

#include <cstring>
#include <type_traits>

#include "cpu/kernels.h"

#define RONDO_SIMD_INLINE [[gnu::always_inline]] inline

namespace rondo::cpu::RONDO_SIMD {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Bits = hn::RebindToUnsigned<Tag>;
using NarrowBits = hn::Rebind<uint16_t, Tag>;

constexpr int64_t kLanes = hn::MaxLanes(Tag{});
constexpr int kRegisters = HWY_ARCH_X86 && kLanes < 16 ? 16 : 32;
static_assert(kLanes >= 4 && !HWY_HAVE_SCALABLE, "the kernels need vectors of a fixed width");

/// A number type for the shared maths.
template <class Real>
struct Vector {
    static constexpr hn::ScalableTag<Real> kTag{};
    static constexpr int64_t kSize = hn::MaxLanes(kTag);

    hn::Vec<hn::ScalableTag<Real>> raw;

    Vector() = default;
    RONDO_SIMD_INLINE Vector(decltype(raw) lanes) : raw(lanes) {}
    RONDO_SIMD_INLINE Vector(Real value) : raw(hn::Set(kTag, value)) {}

    RONDO_SIMD_INLINE friend Vector operator+(Vector a, Vector b) { return hn::Add(a.raw, b.raw); }
    RONDO_SIMD_INLINE friend Vector operator-(Vector a, Vector b) { return hn::Sub(a.raw, b.raw); }
    RONDO_SIMD_INLINE friend Vector operator*(Vector a, Vector b) { return hn::Mul(a.raw, b.raw); }
    RONDO_SIMD_INLINE friend Vector operator/(Vector a, Vector b) { return hn::Div(a.raw, b.raw); }
    RONDO_SIMD_INLINE Vector operator-() const { return hn::Neg(raw); }
    RONDO_SIMD_INLINE friend auto operator<(Vector a, Vector b) { return hn::Lt(a.raw, b.raw); }
    RONDO_SIMD_INLINE friend auto operator<=(Vector a, Vector b) { return hn::Le(a.raw, b.raw); }
    RONDO_SIMD_INLINE friend Vector mul_add(Vector a, Vector b, Vector c) {
        return hn::MulAdd(a.raw, b.raw, c.raw);
    }

    /// Adds neighbouring lanes, and puts the sums of `low` before those of `high`.
    RONDO_SIMD_INLINE friend Vector add_pairs(Vector low, Vector high) {
        return hn::Add(hn::ConcatEven(kTag, high.raw, low.raw), hn::ConcatOdd(kTag, high.raw, low.raw));
    }
};

using Floats = Vector<float>;

/// Adds pairs until one vector is left. With as many rows as lanes, lane r is the total of row r.
template <int count, class Real>
RONDO_SIMD_INLINE Vector<Real> total_each(const Vector<Real>* rows) {
    if constexpr (count == 1) {
        return rows[0];
    } else {
        return add_pairs(total_each<count / 2>(rows), total_each<count / 2>(rows + count / 2));
    }
}

/// The vector that elements of type T load into.
template <class T>
using VectorOf = Vector<std::conditional_t<std::is_same_v<T, double>, double, float>>;

RONDO_SIMD_INLINE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

/// Without the empty statement, GCC finds that a function which only prefetches has no effect, and drops it.
template <int locality = 3>
RONDO_SIMD_INLINE void fetch(const void* address) {
    __builtin_prefetch(address, 0, locality);
    asm volatile("");
}
RONDO_SIMD_INLINE void fetch_to_level_2(const void* address) { fetch<2>(address); }

struct Half {
    uint16_t bits;
};
struct BFloat16 {
    uint16_t bits;
};

/// Calls `action(std::type_identity<T>)` with the element type of any float dtype but Float64.
RONDO_SIMD_INLINE decltype(auto) with_element(DTypeEnum dtype, const auto& action) {
    if (dtype == DTypeEnum::Float16) return action(std::type_identity<Half>{});
    if (dtype == DTypeEnum::BFloat16) return action(std::type_identity<BFloat16>{});
    return action(std::type_identity<float>{});
}

RONDO_SIMD_INLINE Floats load(const float* from) { return hn::LoadU(Tag{}, from); }
RONDO_SIMD_INLINE void store(Floats values, float* to) { hn::StoreU(values.raw, Tag{}, to); }

RONDO_SIMD_INLINE Vector<double> load(const double* from) { return hn::LoadU(Vector<double>::kTag, from); }
RONDO_SIMD_INLINE void store(Vector<double> values, double* to) { hn::StoreU(values.raw, values.kTag, to); }

RONDO_SIMD_INLINE hn::Vec<Bits> load_bits(const void* from) {
    return hn::PromoteTo(Bits{}, hn::LoadU(NarrowBits{}, static_cast<const uint16_t*>(from)));
}

RONDO_SIMD_INLINE Floats load(const BFloat16* from) {
    return hn::BitCast(Tag{}, hn::ShiftLeft<16>(load_bits(from)));
}

/// Rounds to nearest even, where Highway's conversion truncates.
RONDO_SIMD_INLINE void store(Floats values, BFloat16* to) {
    const auto bits = hn::BitCast(Bits{}, values.raw);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(Bits{}, 1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, odd), hn::Set(Bits{}, 0x7FFF)));
    const auto kept =
        hn::IfThenElse(hn::RebindMask(Bits{}, hn::IsNaN(values.raw)), hn::Set(Bits{}, 0x7FC0), rounded);
    hn::StoreU(hn::DemoteTo(NarrowBits{}, hn::BitCast(hn::RebindToSigned<Tag>{}, kept)), NarrowBits{},
               &to->bits);
}

#if HWY_ARCH_X86 && !defined(__F16C__)
// Highway's emulation loses infinities and NaN.
RONDO_SIMD_INLINE Floats load(const Half* from) {
    const auto constant = [](uint32_t value) { return hn::Set(Bits{}, value); };
    const auto bits = load_bits(from);
    const auto size = hn::ShiftLeft<13>(hn::And(bits, constant(0x7FFF)));
    const auto exponent = hn::And(bits, constant(0x7C00));
    const auto bias =
        hn::IfThenElse(hn::Eq(exponent, constant(0x7C00)), constant(224 << 23), constant(112 << 23));
    const Floats tiny = Floats(hn::BitCast(Tag{}, hn::Add(size, constant(113 << 23)))) - 0x1p-14F;
    const auto wide =
        hn::IfThenElse(hn::Eq(exponent, constant(0)), hn::BitCast(Bits{}, tiny.raw), hn::Add(size, bias));
    return hn::BitCast(Tag{}, hn::Or(wide, hn::ShiftLeft<16>(hn::And(bits, constant(0x8000)))));
}

RONDO_SIMD_INLINE void store(Floats values, Half* to) {
    float lanes[kLanes];
    store(values, lanes);
    for (int lane = 0; lane < kLanes; ++lane)
        to[lane].bits = __builtin_bit_cast(uint16_t, static_cast<_Float16>(lanes[lane]));
}
#else
using HalfTag = hn::Rebind<hwy::float16_t, Tag>;

RONDO_SIMD_INLINE Floats load(const Half* from) {
    return hn::PromoteTo(Tag{}, hn::BitCast(HalfTag{}, hn::LoadU(NarrowBits{}, &from->bits)));
}

RONDO_SIMD_INLINE void store(Floats values, Half* to) {
    hn::StoreU(hn::BitCast(NarrowBits{}, hn::DemoteTo(HalfTag{}, values.raw)), NarrowBits{}, &to->bits);
}
#endif

template <class T>
[[gnu::noinline]] VectorOf<T> load_through_buffer(const T* from, int64_t count) {
    T lanes[VectorOf<T>::kSize] = {};
    if (count > 0) std::memcpy(lanes, from, count * sizeof(T));
    return load(lanes);
}

template <class T>
[[gnu::noinline]] void store_through_buffer(VectorOf<T> values, T* to, int64_t count) {
    T lanes[VectorOf<T>::kSize];
    store(values, lanes);
    if (count > 0) std::memcpy(to, lanes, count * sizeof(T));
}

template <class T>
constexpr bool kHasMaskedMoves = std::is_same_v<T, float> && !HWY_MEM_OPS_MIGHT_FAULT;

/// The first `count` lanes, or all if that is more, with zeros after them.
template <class T>
RONDO_SIMD_INLINE VectorOf<T> load(const T* from, int64_t count) {
    if (count >= VectorOf<T>::kSize) [[likely]]
        return load(from);
    if constexpr (kHasMaskedMoves<T>) {
        return hn::MaskedLoad(hn::FirstN(Tag{}, count > 0 ? count : 0), Tag{}, from);
    } else {
        return load_through_buffer(from, count);
    }
}

template <class T>
RONDO_SIMD_INLINE void store(VectorOf<T> values, T* to, int64_t count) {
    if (count >= VectorOf<T>::kSize) [[likely]]
        return store(values, to);
    if constexpr (kHasMaskedMoves<T>) {
        hn::BlendedStore(values.raw, hn::FirstN(Tag{}, count > 0 ? count : 0), Tag{}, to);
    } else {
        store_through_buffer(values, to, count);
    }
}

/// Calls action(at, count) for each vector of a range. Only the last call has a count below `size`.
template <int64_t size>
RONDO_SIMD_INLINE void for_each_vector(Range range, const auto& action) {
    int64_t at = range.begin;
    for (; at + size <= range.end; at += size) action(at, size);
    if (at < range.end) action(at, range.end - at);
}

/// Calls action(index) for each index below `count`, unrolled, so that arrays of vectors stay in registers.
template <int count>
RONDO_SIMD_INLINE void unrolled(const auto& action) {
#pragma GCC unroll 32
    for (int index = 0; index < count; ++index) action(index);
}

}  // namespace rondo::cpu::RONDO_SIMD
