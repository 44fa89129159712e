cmake_minimum_required(VERSION 3.13)
project(ring C)

find_package(Sateen 999 QUIET)
if(Sateen_FOUND)
  message(FATAL_ERROR "Sateen ${Sateen_VERSION} passed for version 999")
endif()
find_package(Sateen ${WANTED_VERSION} REQUIRED)

add_executable(shared ring.c)
target_link_libraries(shared Sateen::sateen)
add_executable(static ring.c)
target_link_libraries(static Sateen::static)

if(WITH_FORTRAN)
  enable_language(Fortran)
  add_executable(heat heat.f90)
  target_link_libraries(heat Sateen::fortran)
endif()
