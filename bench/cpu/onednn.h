// What the oneDNN peers share.
#pragma once

#include <dnnl.hpp>
#include <unordered_map>
#include <vector>

#include "bench/suite.h"

namespace rondo::bench {

class Onednn {
public:
    using Type = dnnl::memory::data_type;

    /// Sets its thread count, and prints the run's heading.
    explicit Onednn(const Options& options);

    static Type type_of(DType dtype);
    /// A copy in another layout or type.
    dnnl::memory converted(dnnl::memory from, const dnnl::memory::desc& to);

    dnnl::engine engine{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream{engine};
};

/// A primitive with its arguments bound and its scratch allocated, so that a call costs the least it can.
class BoundPrimitive {
public:
    using Arguments = std::unordered_map<int, dnnl::memory>;

    static dnnl::primitive_attr attributes();

    /// `description` was made with attributes().
    BoundPrimitive(Onednn& onednn, const dnnl::primitive_desc& description, Arguments arguments);

    void run() const;
    size_t scratch_bytes() const { return m_arguments.at(DNNL_ARG_SCRATCHPAD).get_desc().get_size(); }

private:
    dnnl::stream m_stream;
    dnnl::primitive m_primitive;
    Arguments m_arguments;
    std::vector<dnnl_exec_arg_t> m_list;
};

}  // namespace rondo::bench
