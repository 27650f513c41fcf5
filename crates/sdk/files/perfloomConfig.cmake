# find_package(perfloom) gives two targets:
#   perfloom::stamp    for C and C++
#   perfloom::fortran  adds the module's source to the target that links it
if(NOT TARGET perfloom::stamp)
  get_filename_component(_perfloom_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

  add_library(perfloom::stamp SHARED IMPORTED)
  set_target_properties(perfloom::stamp PROPERTIES
    IMPORTED_LOCATION "${_perfloom_prefix}/lib/libperfloom_stamp.so"
    IMPORTED_SONAME libperfloom_stamp.so
    INTERFACE_INCLUDE_DIRECTORIES "${_perfloom_prefix}/include")

  add_library(perfloom::fortran INTERFACE IMPORTED)
  set_target_properties(perfloom::fortran PROPERTIES
    INTERFACE_SOURCES "${_perfloom_prefix}/include/perfloom.f90"
    INTERFACE_LINK_LIBRARIES perfloom::stamp)

  unset(_perfloom_prefix)
endif()
