#pragma once

#include "cuda/phased/block.cuh"

namespace rondo::cuda::phased {

/// The units that a block's cell warps handle at once.
class Span {
public:
    /// A message's offset in a mailbox that has a row of planes for each batch row.
    struct Place {
        bool exists;
        unsigned offset;
    };

    /// The first of the block's share. Shares start from the last block, so that they avoid those with a tile
    /// where some have none.
    __device__ explicit Span(const Sharing& sharing)
        : m_sharing(sharing), m_first((gridDim.x - 1 - blockIdx.x) * sharing.share) {}

    __device__ explicit operator bool() const {
        return m_in_share < m_sharing.share && m_first < m_sharing.units;
    }
    __device__ void advance() {
        m_first += length();
        m_in_share += length();
    }

    __device__ int length() const { return m_sharing.span.value(); }
    /// The batch's last span may be short.
    __device__ int count() const { return min(length(), m_sharing.units - m_first); }
    __device__ int row_of(int index) const { return m_sharing.width.quotient(m_first + index); }
    __device__ int unit_of(int index) const {
        return m_first + index - row_of(index) * m_sharing.width.value();
    }
    /// Where the span starts among the block's states.
    __device__ int in_share() const { return m_in_share; }

    /// A span's messages are numbered plane by plane, as they lie in shared memory.
    template <class Value>
    __device__ int messages(Planes planes) const {
        return static_cast<unsigned>(planes.count * length()) / (kMessageBytes / unsigned{sizeof(Value)});
    }

    template <class Value, bool is_row>
    __device__ __forceinline__ Place locate(Planes planes, int message) const {
        constexpr unsigned kBytes = sizeof(Value);
        const int value = message * (kMessageBytes / kBytes);
        if constexpr (is_row)
            return {message < messages<Value>(planes), (m_first * planes.count + value) * kBytes};
        const int plane = m_sharing.span.quotient(value);
        const int index = value - plane * length();
        const int line = row_of(index) * planes.count + plane;
        return {index < (plane < planes.count ? count() : 0),
                (line * planes.width + unit_of(index)) * kBytes};
    }

private:
    const Sharing& m_sharing;
    int m_first;
    int m_in_share = 0;
};

}  // namespace rondo::cuda::phased
