#pragma once

#include <bit>

#include "common/portable.h"

namespace rondo::cuda {

/// Divides numbers below 2^31 by a multiplication.
class Divisor {
public:
    Divisor() = default;
    explicit Divisor(int divisor)
        : m_value(divisor),
          m_shift(std::bit_width<unsigned>(divisor - 1)),
          m_inverse(static_cast<unsigned>(ceil_div(uint64_t{1} << (31 + m_shift), divisor))) {}

    RONDO_INLINE int value() const { return m_value; }
    RONDO_INLINE int quotient(unsigned number) const {
        return static_cast<int>(static_cast<unsigned>(uint64_t{m_inverse} * (number << 1) >> 32) >> m_shift);
    }

private:
    int m_value, m_shift;
    unsigned m_inverse;
};

}  // namespace rondo::cuda
