target_sources(rondo PRIVATE algorithm.cpp)
add_kernels_per_format(narrow)
