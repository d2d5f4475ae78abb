#pragma once

#include <functional>
#include <memory>

#include "common/device/primitives.h"
#include "cuda/context.h"

namespace rondo::cuda {

/// Streams that leave the context's and rejoin it within one call.
class SideStreams {
public:
    explicit SideStreams(Context& context);

    /// Calls work(branch) with the context's stream set to that branch's.
    void run(int branches, const std::function<void(int)>& work);

private:
    struct Side {
        std::shared_ptr<CUstream_st> stream;
        std::shared_ptr<CUevent_st> done;
    };

    Context& m_context;
    std::shared_ptr<CUevent_st> m_fork;
    Side m_sides[Primitives::kMostBranches - 1];
};

}  // namespace rondo::cuda
