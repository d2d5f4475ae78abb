#include "common/recurrent/problem.h"

#include <algorithm>

#include "common/cells/gru.h"
#include "common/cells/lstm.h"
#include "common/cells/rnn.h"

namespace rondo::recurrent {

CellShape Model::shape() const {
    switch (cell) {
        case CellKind::RNN: return cells::Rnn::kShape;
        case CellKind::GRU: return cells::Gru::kShape;
        case CellKind::RESET_BEFORE_GRU: return cells::ResetBeforeGru::kShape;
        case CellKind::LSTM: return cells::Lstm::kShape;
        default: return cells::kLayerNormLstmShape;
    }
}

bool Problem::has_usual_functions() const {
    return !peephole && std::ranges::all_of(options, [&](const CellOptions& given) {
        CellOptions usual{.eps = given.eps};
        if (cell == CellKind::RNN && is_basic(given.candidate.kind)) usual.candidate = given.candidate;
        return given == usual;
    });
}

}  // namespace rondo::recurrent
