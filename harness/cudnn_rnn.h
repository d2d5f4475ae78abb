// cuDNN, called directly: the independent oracle of the GPU tests and the benchmark's peer.
#pragma once

#include <cudnn.h>

#include <map>
#include <stdexcept>

#include "harness/any_operator.h"
#include "harness/tensor.h"

namespace rondo::harness {

/// cuDNN cannot run this problem with this algorithm.
struct CudnnRefusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

template <class T>
using Owned = std::shared_ptr<std::remove_pointer_t<T>>;

Owned<cudnnHandle_t> make_cudnn(cudaStream_t stream);

/// Computes what an RNN, GRU or LSTM call to Rondo computes, from the same inputs into outputs of its own.
class CudnnRnn {
public:
    struct Method {
        cudnnRNNAlgo_t algorithm = CUDNN_RNN_ALGO_STANDARD;
        bool tf32 = false;
    };

    /// The arguments are contiguous, with flat weights, and have their outputs' layouts.
    CudnnRnn(cudnnHandle_t cudnn, Handle& handle, const AnyParam& param, const Arguments& arguments,
             Method method);

    void forward() const;
    /// Adds to the weights' gradient, which is all that cuDNN offers.
    void backward() const;
    /// Runs the passes once more from a zero gradient. The weights' gradient is in Rondo's flat form.
    const std::map<Role, Tensor>& results();

    size_t scratch_bytes() const { return m_workspace.size() + m_reserve.size(); }

private:
    struct Network;

    void describe(const Network& network, Method method);
    void describe_data(const Network& network);
    /// Copies between Rondo's flat form and cuDNN's weight space.
    void copy_weights(const TensorND& flat, const Buffer& space, bool to_cudnn) const;
    void* input(Role role) const { return m_arguments[role].raw_ptr(); }
    void* output(Role role) const;

    cudnnHandle_t m_cudnn;
    Handle& m_handle;
    std::unique_ptr<AnyOperator> m_splitter;
    Arguments m_arguments;
    cudnnForwardMode_t m_mode;
    int m_gates = 0;
    Owned<cudnnDropoutDescriptor_t> m_dropout;
    Owned<cudnnRNNDescriptor_t> m_rnn;
    Owned<cudnnRNNDataDescriptor_t> m_x, m_y;
    Owned<cudnnTensorDescriptor_t> m_h, m_c;
    Buffer m_lengths, m_weights, m_weight_gradients, m_workspace, m_reserve;
    std::map<Role, Tensor> m_outputs;
};

}  // namespace rondo::harness
