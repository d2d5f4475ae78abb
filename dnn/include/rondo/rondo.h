#pragma once

#include "rondo/error.h"
#include "rondo/handle.h"
#include "rondo/oprs/elemwise.h"
#include "rondo/oprs/layer_norm.h"
#include "rondo/oprs/matrix_mul.h"
#include "rondo/oprs/recurrent.h"
#include "rondo/serialize.h"
#include "rondo/tensor.h"
