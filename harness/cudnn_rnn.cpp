#include "harness/cudnn_rnn.h"

#include "harness/cuda_check.h"

namespace rondo::harness {

using namespace recurrent;

static void check(cudnnStatus_t status) {
    if (status == CUDNN_STATUS_SUCCESS) return;
    cudaGetLastError();
    throw CudnnRefusal(cudnnGetErrorString(status));
}

namespace {

template <class T>
Owned<T> create(cudnnStatus_t (*make)(T*), cudnnStatus_t (*destroy)(T)) {
    T made = nullptr;
    check(make(&made));
    return {made, destroy};
}

Owned<cudnnTensorDescriptor_t> create_tensor() {
    return create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
}

cudnnDataType_t data_type(DType dtype) {
    if (dtype == dtype::Float16()) return CUDNN_DATA_HALF;
    if (dtype == dtype::BFloat16()) return CUDNN_DATA_BFLOAT16;
    return dtype == dtype::Float32() ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

}  // namespace

struct CudnnRnn::Network {
    cudnnRNNMode_t cell = CUDNN_GRU;
    int gates = 3;
    int layers = 0, directions = 0, hidden = 0, state = 0;
    bool bias = true, training = false;

    explicit Network(const AnyParam& any) {
        std::visit(
            [&](const auto& param) {
                if constexpr (requires { param.fwd_mode; }) {
                    layers = static_cast<int>(param.num_layers);
                    directions = param.bidirectional ? 2 : 1;
                    hidden = state = static_cast<int>(param.hidden_size);
                    bias = param.bias;
                    training = param.fwd_mode == param::FwdMode::TRAINING;
                }
            },
            any);
        if (const auto* rnn = std::get_if<param::RNN>(&any)) {
            cell = rnn->nonlineMode == param::NonlineMode::RELU ? CUDNN_RNN_RELU : CUDNN_RNN_TANH;
            gates = 1;
        } else if (const auto* lstm = std::get_if<param::LSTM>(&any)) {
            cell = CUDNN_LSTM;
            gates = 4;
            if (lstm->proj_size != 0) state = static_cast<int>(lstm->proj_size);
        }
    }
};

Owned<cudnnHandle_t> make_cudnn(cudaStream_t stream) {
    Owned<cudnnHandle_t> cudnn = create(cudnnCreate, cudnnDestroy);
    check(cudnnSetStream(cudnn.get(), stream));
    return cudnn;
}

CudnnRnn::CudnnRnn(cudnnHandle_t cudnn, Handle& handle, const AnyParam& param, const Arguments& arguments,
                   Method method)
    : m_cudnn(cudnn),
      m_handle(handle),
      m_splitter(AnyOperator::forward(handle, param)),
      m_arguments(arguments) {
    const Network network(param);
    m_mode = network.training ? CUDNN_FWD_MODE_TRAINING : CUDNN_FWD_MODE_INFERENCE;
    m_gates = network.gates;
    describe(network, method);
    describe_data(network);

    size_t weight_bytes = 0, workspace_bytes = 0, reserve_bytes = 0;
    check(cudnnGetRNNWeightSpaceSize(cudnn, m_rnn.get(), &weight_bytes));
    check(cudnnGetRNNTempSpaceSizes(cudnn, m_rnn.get(), m_mode, m_x.get(), &workspace_bytes, &reserve_bytes));
    m_weights = Buffer(handle, weight_bytes);
    m_weight_gradients = Buffer(handle, network.training ? weight_bytes : 0);
    m_workspace = Buffer(handle, workspace_bytes);
    m_reserve = Buffer(handle, reserve_bytes);
    // cuDNN reads parts of these that it has not written.
    for (const Buffer* buffer : {&m_weights, &m_weight_gradients, &m_workspace, &m_reserve})
        check(cudaMemset(buffer->data(), 0, buffer->size()));
    copy_weights(arguments[WEIGHTS], m_weights, true);
    for (const Role role : {Y, HY, CY, DX, DHX, DCX, DWEIGHTS}) {
        if (arguments[role].layout.ndim == 0) continue;
        m_outputs[role] = Tensor(handle, arguments[role].layout);
        check(cudaMemset(output(role), 0, arguments[role].layout.span().dist_byte()));
    }
    check(cudaDeviceSynchronize());
}

void CudnnRnn::describe(const Network& network, Method method) {
    const TensorLayout& x = m_arguments[X].layout;
    const cudnnDataType_t type = data_type(x.dtype);
    const cudnnMathType_t wide_math = method.tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH;
    const bool ragged = m_arguments.extras.lengths.layout.ndim != 0;
    m_dropout = create(cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor);
    check(cudnnSetDropoutDescriptor(m_dropout.get(), m_cudnn, 0, nullptr, 0, 0));
    m_rnn = create(cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor);
    check(cudnnSetRNNDescriptor_v8(
        m_rnn.get(), method.algorithm, network.cell, network.bias ? CUDNN_RNN_DOUBLE_BIAS : CUDNN_RNN_NO_BIAS,
        network.directions == 2 ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, type,
        type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT,
        x.dtype.size() == 2 ? CUDNN_TENSOR_OP_MATH : wide_math, static_cast<int>(x[2]), network.hidden,
        network.state, network.layers, m_dropout.get(),
        ragged ? CUDNN_RNN_PADDED_IO_ENABLED : CUDNN_RNN_PADDED_IO_DISABLED));
    if (method.algorithm == CUDNN_RNN_ALGO_PERSIST_DYNAMIC)
        check(cudnnBuildRNNDynamic(m_cudnn, m_rnn.get(), static_cast<int>(x[1])));
}

void CudnnRnn::describe_data(const Network& network) {
    const TensorLayout& x = m_arguments[X].layout;
    const int steps = static_cast<int>(x[0]);
    const int batch = static_cast<int>(x[1]);
    const void* const given_lengths = m_arguments.extras.lengths.raw_ptr();
    std::vector<int> lengths(batch, steps);
    if (given_lengths != nullptr)
        check(cudaMemcpy(lengths.data(), given_lengths, batch * sizeof(int), cudaMemcpyDefault));
    m_lengths = Buffer(m_handle, batch * sizeof(int));
    m_lengths.write(std::as_bytes(std::span(lengths)));

    const auto sequence = [&](int width) {
        double zero = 0;
        auto descriptor = create(cudnnCreateRNNDataDescriptor, cudnnDestroyRNNDataDescriptor);
        check(cudnnSetRNNDataDescriptor(descriptor.get(), data_type(x.dtype),
                                        given_lengths != nullptr ? CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED
                                                                 : CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED,
                                        steps, batch, width, lengths.data(),
                                        given_lengths != nullptr ? &zero : nullptr));
        return descriptor;
    };
    const auto state = [&](int width) {
        const int extents[] = {network.layers * network.directions, batch, width};
        const int strides[] = {batch * width, width, 1};
        auto descriptor = create_tensor();
        check(cudnnSetTensorNdDescriptor(descriptor.get(), data_type(x.dtype), 3, extents, strides));
        return descriptor;
    };
    m_x = sequence(static_cast<int>(x[2]));
    m_y = sequence(network.directions * network.state);
    m_h = state(network.state);
    m_c = state(network.hidden);
}

void CudnnRnn::copy_weights(const TensorND& flat, const Buffer& space, bool to_cudnn) const {
    constexpr int kProjectionId = 8;
    const auto matrix_descriptor = create_tensor();
    const auto bias_descriptor = create_tensor();
    const auto copy = [&](const TensorND& whole, int part, int parts, void* theirs) {
        const size_t bytes = whole.layout.span().dist_byte() / parts;
        void* const ours = static_cast<std::byte*>(whole.raw_ptr()) + part * bytes;
        if (bytes != 0)
            check(cudaMemcpy(to_cudnn ? theirs : ours, to_cudnn ? ours : theirs, bytes, cudaMemcpyDefault));
    };
    const auto copy_linear = [&](int sweep, int id, const TensorND& matrix, const TensorND& bias, int part,
                                 int parts) {
        void* their_matrix = nullptr;
        void* their_bias = nullptr;
        check(cudnnGetRNNWeightParams(m_cudnn, m_rnn.get(), sweep, space.size(), space.data(), id,
                                      matrix_descriptor.get(), &their_matrix, bias_descriptor.get(),
                                      &their_bias));
        copy(matrix, part, parts, their_matrix);
        copy(bias, part, parts, their_bias);
    };
    int sweep = 0;
    for (const LayerWeights& layer : m_splitter->split(m_arguments[X].layout, flat)) {
        for (int gate = 0; gate < m_gates; ++gate) {
            copy_linear(sweep, gate, layer.weight_ih, layer.bias_ih, gate, m_gates);
            copy_linear(sweep, m_gates + gate, layer.weight_hh, layer.bias_hh, gate, m_gates);
        }
        if (layer.weight_hr.layout.ndim != 0) copy_linear(sweep, kProjectionId, layer.weight_hr, {}, 0, 1);
        ++sweep;
    }
}

void* CudnnRnn::output(Role role) const {
    const auto found = m_outputs.find(role);
    return found == m_outputs.end() ? nullptr : found->second.view().raw_ptr();
}

void CudnnRnn::forward() const {
    check(cudnnRNNForward(m_cudnn, m_rnn.get(), m_mode, reinterpret_cast<const int32_t*>(m_lengths.data()),
                          m_x.get(), input(X), m_y.get(), output(Y), m_h.get(), input(HX), output(HY),
                          m_c.get(), input(CX), output(CY), m_weights.size(), m_weights.data(),
                          m_workspace.size(), m_workspace.data(), m_reserve.size(), m_reserve.data()));
}

void CudnnRnn::backward() const {
    const auto* lengths = reinterpret_cast<const int32_t*>(m_lengths.data());
    check(cudnnRNNBackwardData_v8(
        m_cudnn, m_rnn.get(), lengths, m_y.get(), output(Y), input(DY), m_x.get(), output(DX), m_h.get(),
        input(HX), input(DHY), output(DHX), m_c.get(), input(CX), input(DCY), output(DCX), m_weights.size(),
        m_weights.data(), m_workspace.size(), m_workspace.data(), m_reserve.size(), m_reserve.data()));
    check(cudnnRNNBackwardWeights_v8(m_cudnn, m_rnn.get(), CUDNN_WGRAD_MODE_ADD, lengths, m_x.get(), input(X),
                                     m_h.get(), input(HX), m_y.get(), output(Y), m_weight_gradients.size(),
                                     m_weight_gradients.data(), m_workspace.size(), m_workspace.data(),
                                     m_reserve.size(), m_reserve.data()));
}

const std::map<Role, Tensor>& CudnnRnn::results() {
    check(cudaDeviceSynchronize());
    check(cudaMemset(m_weight_gradients.data(), 0, m_weight_gradients.size()));
    check(cudaDeviceSynchronize());
    forward();
    if (m_mode == CUDNN_FWD_MODE_TRAINING) backward();
    check(cudaDeviceSynchronize());
    if (m_mode == CUDNN_FWD_MODE_TRAINING)
        copy_weights(m_outputs.at(DWEIGHTS).view(), m_weight_gradients, false);
    return m_outputs;
}

}  // namespace rondo::harness
