#pragma once

#include "common/portable.h"

namespace rondo::cuda {

/// The independent parts of one launch, each of which has a range of the grid's blocks.
template <class Part, int capacity>
struct Parts {
    int count = 0;
    /// The blocks of this part and those before it.
    int end_blocks[capacity];
    Part parts[capacity];

    bool is_full() const { return count == capacity; }
    RONDO_INLINE int blocks() const { return blocks_before(count); }
    void add(const Part& part, int64_t part_blocks) {
        end_blocks[count] = blocks() + static_cast<int>(part_blocks);
        parts[count++] = part;
    }

    /// Calls action(the block's part, its index within that).
    RONDO_HOST_OR_DEVICE_CALLER
    template <class Action>
    RONDO_INLINE void with_part(int block, Action action) const {
        int index = 0;
        RONDO_UNROLL
        for (int earlier = 0; earlier + 1 < capacity; ++earlier)
            index += earlier < count && block >= end_blocks[earlier] ? 1 : 0;
        action(parts[index], block - blocks_before(index));
    }

private:
    RONDO_INLINE int blocks_before(int index) const { return index == 0 ? 0 : end_blocks[index - 1]; }
};

}  // namespace rondo::cuda
