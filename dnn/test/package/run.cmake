# Installs Rondo, then builds and runs the project beside this file on the README's first C++ block.
set(work ${BUILD}/package-test)
file(REMOVE_RECURSE ${work})

file(READ ${README} readme)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${readme}")
string(REPLACE "make_cuda(stream)" "make_naive()" example "${CMAKE_MATCH_1}")
file(WRITE ${work}/readme_example.inc "${example}")

function(run)
    execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/prefix)
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${work}/build -G Ninja -DCMAKE_PREFIX_PATH=${work}/prefix
    -DCMAKE_CXX_COMPILER=${COMPILER} -DEXAMPLE_DIR=${work})
run(${CMAKE_COMMAND} --build ${work}/build)
run(${work}/build/consumer)
