#pragma once

#define RONDO_API __attribute__((visibility("default")))
