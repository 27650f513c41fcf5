# perfloom sdk --prefix DIR
# cmake -S . -B build -DCMAKE_PREFIX_PATH=DIR && cmake --build build
cmake_minimum_required(VERSION 3.13)
project(steps C CXX Fortran)
find_package(perfloom 0.1 REQUIRED)

add_executable(steps_c steps.c)
target_link_libraries(steps_c PRIVATE perfloom::stamp)

add_executable(steps_cpp steps.cpp)
target_link_libraries(steps_cpp PRIVATE perfloom::stamp)

add_executable(steps_fortran steps.f90)
target_link_libraries(steps_fortran PRIVATE perfloom::fortran)
