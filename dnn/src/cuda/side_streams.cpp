#include "cuda/side_streams.h"

#include <span>

namespace rondo::cuda {
namespace {

std::shared_ptr<CUevent_st> make_event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
    return {event, cudaEventDestroy};
}

}  // namespace

SideStreams::SideStreams(Context& context) : m_context(context), m_fork(make_event()) {
    for (Side& side : m_sides) {
        cudaStream_t stream = nullptr;
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
        side.stream.reset(stream, cudaStreamDestroy);
        side.done = make_event();
    }
}

void SideStreams::run(int branches, const std::function<void(int)>& work) {
    struct Restorer {
        Context& context;
        cudaStream_t stream;
        ~Restorer() { context.stream = stream; }
    };
    const std::span sides = std::span(m_sides).first(branches - 1);
    cudaStream_t main = m_context.stream;
    if (!sides.empty()) check(cudaEventRecord(m_fork.get(), main), "forking the stream");
    work(0);
    int branch = 0;
    for (const Side& side : sides) {
        const Restorer restorer{m_context, main};
        m_context.stream = side.stream.get();
        check(cudaStreamWaitEvent(m_context.stream, m_fork.get()), "forking the stream");
        work(++branch);
        check(cudaEventRecord(side.done.get(), m_context.stream), "joining the streams");
        check(cudaStreamWaitEvent(main, side.done.get()), "joining the streams");
    }
}

}  // namespace rondo::cuda
