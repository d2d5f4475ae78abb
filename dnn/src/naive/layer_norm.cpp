#include "naive/layer_norm.h"

#include "naive/platform.h"

namespace rondo::naive {
namespace {

using layer_norm::BackwardTensors;
using layer_norm::ForwardTensors;
using layer_norm::Problem;

double read(const View& view, int64_t row, int64_t column) {
    return load<Platform, double>(view, row, column);
}

double weight_of(const View& weight, int64_t column) { return weight ? read(weight, 0, column) : 1; }

double sum_of(int64_t count, const auto& term) {
    double sum = 0;
    for (int64_t index = 0; index < count; ++index) sum += term(index);
    return sum;
}

double mean_of(int64_t count, const auto& term) { return sum_of(count, term) / static_cast<double>(count); }

void forward(const Problem& problem, const ForwardTensors& tensors) {
    for (int64_t row = 0; row < problem.rows; ++row) {
        const auto x = [&](int64_t column) {
            const double sum = read(tensors.data, row, column) + read(tensors.residual, row, column);
            return with_float_type<Platform>(tensors.data.dtype, [&]<class T>(std::type_identity<T>) {
                return convert<double>(convert<T>(sum));
            });
        };
        // Measuring from the first element keeps the digits of a small spread round a large mean.
        const double origin = problem.rms ? 0 : x(0);
        const double shift =
            problem.rms ? 0 : mean_of(problem.width, [&](int64_t column) { return x(column) - origin; });
        const auto centered = [&](int64_t column) { return x(column) - origin - shift; };
        const double variance =
            mean_of(problem.width, [&](int64_t column) { return centered(column) * centered(column); });
        const double rstd = 1 / std::sqrt(variance + problem.eps);
        for (int64_t column = 0; column < problem.width; ++column) {
            const double y =
                centered(column) * rstd * weight_of(tensors.weight, column) + read(tensors.bias, 0, column);
            store<Platform>(tensors.sum, row, column, x(column));
            store<Platform>(tensors.dst, row, column, y);
        }
        store<Platform>(tensors.mean, row, 0, origin + shift);
        store<Platform>(tensors.rstd, row, 0, rstd);
    }
}

void backward(const Problem& problem, const BackwardTensors& tensors) {
    const auto normalized = [&](int64_t row, int64_t column) {
        return (read(tensors.data, row, column) - read(tensors.mean, row, 0)) * read(tensors.rstd, row, 0);
    };
    // These go first, since ddata may replace diff.
    for (int64_t column = 0; problem.wants_column_sums && column < problem.width; ++column) {
        const auto diff = [&](int64_t row) { return read(tensors.diff, row, column); };
        store<Platform>(tensors.dbias, 0, column, sum_of(problem.rows, diff));
        store<Platform>(tensors.dweight, 0, column, sum_of(problem.rows, [&](int64_t row) {
                            return diff(row) * normalized(row, column);
                        }));
    }
    for (int64_t row = 0; tensors.ddata && row < problem.rows; ++row) {
        const auto gradient = [&](int64_t column) {
            return read(tensors.diff, row, column) * weight_of(tensors.weight, column);
        };
        const double through_mean = problem.rms ? 0 : mean_of(problem.width, gradient);
        const double through_spread = mean_of(
            problem.width, [&](int64_t column) { return gradient(column) * normalized(row, column); });
        for (int64_t column = 0; column < problem.width; ++column) {
            const double inner = gradient(column) - through_mean - through_spread * normalized(row, column);
            store<Platform>(tensors.ddata, row, column,
                            inner * read(tensors.rstd, row, 0) + read(tensors.dsum, row, column));
        }
    }
}

template <class Tensors>
auto make_reference(void (*pass)(const Problem&, const Tensors&)) {
    constexpr double kElementsPerMicrosecond = 50;
    return make_algorithm<Problem, Tensors>(
        "reference", [pass](const Problem& problem, size_t /*workspace_limit*/) {
            return propose_to<Tensors>(
                [pass, problem](const Tensors& tensors, std::byte*) { pass(problem, tensors); },
                static_cast<double>(problem.rows * problem.width) / kElementsPerMicrosecond);
        });
}

}  // namespace

std::unique_ptr<layer_norm::ForwardAlgorithm> make_layer_norm() { return make_reference(forward); }
std::unique_ptr<layer_norm::BackwardAlgorithm> make_layer_norm_backward() { return make_reference(backward); }

}  // namespace rondo::naive
