#pragma once

#include "rondo/error.h"
#include "rondo/handle.h"
#include "rondo/oprs/recurrent.h"
#include "rondo/serialize.h"
#include "rondo/tensor.h"
