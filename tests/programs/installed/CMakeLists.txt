# SPDX-License-Identifier: GPL-2.0-only
cmake_minimum_required(VERSION 3.13)
project(user C)

find_package(hprof 999 QUIET)
if(hprof_FOUND)
  message(FATAL_ERROR "hprof passed for a version that it is not")
endif()
find_package(hprof 0.1 REQUIRED)

add_executable(marked marked.c)
target_link_libraries(marked hprof::hprof)

add_executable(unmarked marked.c)
target_link_libraries(unmarked hprof::disabled)
