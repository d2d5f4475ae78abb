# Installs Rondo, then builds and runs the project beside this file on the manual's C++ and CMake samples.
set(work ${BUILD}/package-test)
file(REMOVE_RECURSE ${work})

file(GLOB pages ${SOURCE}/README.md ${SOURCE}/docs/*.md)
foreach(page ${pages})
    file(READ ${page} text)
    if(text MATCHES "```(cpp|cmake)\n([^`]*)```")
        string(REPLACE "make_cuda(stream)" "make_cpu()" sample "${CMAKE_MATCH_2}")
        cmake_path(GET page STEM name)
        file(WRITE ${work}/${name}.inc "${sample}")
    endif()
endforeach()

function(run)
    execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/prefix)
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${work}/build -G Ninja -DCMAKE_PREFIX_PATH=${work}/prefix
    -DCMAKE_CXX_COMPILER=${COMPILER} -DSAMPLES=${work})
run(${CMAKE_COMMAND} --build ${work}/build)
run(${work}/build/my_runtime)
