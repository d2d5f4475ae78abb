#include "rondo/handle.h"

#include "common/factories.h"

namespace rondo {

Handle::Handle(std::unique_ptr<Backend> backend) : m_backend(std::move(backend)) {}
Handle::~Handle() = default;

std::unique_ptr<Handle> Handle::make_naive() {
    return std::unique_ptr<Handle>(new Handle(make_naive_backend()));
}

std::unique_ptr<Handle> Handle::make_cpu(const CpuOptions& options) {
    return std::unique_ptr<Handle>(new Handle(make_cpu_backend(options)));
}

std::vector<std::string> Handle::cpu_instruction_sets() { return supported_instruction_sets(); }

std::unique_ptr<Handle> Handle::make_cuda([[maybe_unused]] CUstream_st* stream) {
#ifdef RONDO_WITH_CUDA
    return std::unique_ptr<Handle>(new Handle(make_cuda_backend(stream)));
#else
    fail("make_cuda: this build of Rondo has no CUDA backend");
#endif
}

const char* Handle::name() const { return m_backend->name(); }
void Handle::set_stream(CUstream_st* stream) { m_backend->set_stream(stream); }
void Handle::check_errors() { m_backend->check_errors(); }

void Handle::synchronize() {
    m_backend->synchronize();
    check_errors();
}

}  // namespace rondo
