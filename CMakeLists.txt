cmake_minimum_required(VERSION 4.4)
project(schedlab VERSION 0.3.0 LANGUAGES CXX
        DESCRIPTION "A testbed for task-scheduling research on real and simulated CPU and GPU machines")

option(SCHEDLAB_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SCHEDLAB_WERROR "Treat warnings as errors" OFF)
option(SCHEDLAB_SANITIZED_CORE "Also run the engine's tests under AddressSanitizer and UBSan" OFF)
option(SCHEDLAB_UNITY_BUILD "Compile sources in batches: a faster full build, but slower after an edit" ON)
option(SCHEDLAB_SIMGRID "Build the simulated back end if SimGrid is found" ON)
option(SCHEDLAB_CUDA "Build the CUDA workers if the CUDA Toolkit is found" ON)
option(SCHEDLAB_PYTHON "Build the extension of the Python package, for the interpreter Python_EXECUTABLE" OFF)
set(SCHEDLAB_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is GCC ${CMAKE_CXX_COMPILER_VERSION}; schedlab targets GCC 16 and needs at "
                      "least GCC 13. Select a compiler with the environment variable CXX.")
endif()

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(sched)
add_subdirectory(policies)
add_subdirectory(traces)
add_subdirectory(sim)
add_subdirectory(real)
add_subdirectory(experiments)
include(cmake/Install.cmake)

if(SCHEDLAB_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
