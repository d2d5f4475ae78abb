#include "bench/cpu/onednn.h"

#include <print>

// omp.h belongs to the compiler, and clang-tidy may have none.
extern "C" void omp_set_num_threads(int threads);

namespace rondo::bench {

Onednn::Onednn(const Options& options) {
    omp_set_num_threads(options.threads);
    std::println("{}, {} thread(s), oneDNN {}.{}.{}", Handle::cpu_instruction_sets().at(0), options.threads,
                 dnnl::version()->major, dnnl::version()->minor, dnnl::version()->patch);
}

Onednn::Type Onednn::type_of(DType dtype) {
    if (dtype == dtype::Float16()) return Type::f16;
    return dtype == dtype::BFloat16() ? Type::bf16 : Type::f32;
}

dnnl::memory Onednn::converted(dnnl::memory from, const dnnl::memory::desc& to) {
    dnnl::memory result(to, engine);
    dnnl::reorder(from, result).execute(stream, from, result);
    stream.wait();
    return result;
}

dnnl::primitive_attr BoundPrimitive::attributes() {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attributes;
}

BoundPrimitive::BoundPrimitive(Onednn& onednn, const dnnl::primitive_desc& description, Arguments arguments)
    : m_stream(onednn.stream), m_primitive(description), m_arguments(std::move(arguments)) {
    m_arguments[DNNL_ARG_SCRATCHPAD] = {description.scratchpad_desc(), onednn.engine};
    for (const auto& [name, memory] : m_arguments) m_list.push_back({name, memory.get()});
}

void BoundPrimitive::run() const {
    dnnl::error::wrap_c_api(dnnl_primitive_execute(m_primitive.get(), m_stream.get(),
                                                   static_cast<int>(m_list.size()), m_list.data()),
                            "oneDNN failed");
}

}  // namespace rondo::bench
