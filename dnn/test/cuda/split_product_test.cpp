#include "common/checker.h"

namespace rondo::test {
namespace {

// Products this large go to the tensor cores in parts: whole and split in depth, with ragged edges, and added
// up over chunks.
TEST_F(Cuda, LargeFloat32ProductsKeepTheirAccuracy) {
    const Scenario wide = random_scenario(param::GRU{.bidirectional = true, .hidden_size = 203},
                                          {9, 701, 250}, dtype::Float32(), m_random);
    Checker(*m_handle).in_chunks().check(wide);
    Checker(*m_handle).check(
        random_scenario(param::LSTM{.hidden_size = 640}, {3, 250, 384}, dtype::Float32(), m_random));
}

}  // namespace
}  // namespace rondo::test
