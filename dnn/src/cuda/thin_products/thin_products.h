#pragma once

#include "cuda/context.h"
#include "cuda/thin_products/job.h"

namespace rondo::cuda {

/// Collects independent products and folds that are too small to be worth a launch each.
class ThinProducts {
public:
    explicit ThinProducts(const Context& context) : m_context(context) {}

    bool suits(const Matmul& product) const;
    /// False for one that is better run by itself. It may launch what it took before. A projection is one of
    /// `alike`.
    bool take(const Matmul& product, int alike);
    bool take(const RowFold& fold);
    /// Launches what is left.
    void launch();

private:
    const Context& m_context;
    Format m_format = Format::FLOAT16;
    thin::Job m_job;
};

}  // namespace rondo::cuda
