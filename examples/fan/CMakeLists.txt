cmake_minimum_required(VERSION 3.13)
project(ceiling_fan LANGUAGES C)

# `harklet make` writes build/fan. With HARKLET_MAKE, CMake runs it again when harklet.toml changes.
option(HARKLET_MAKE "Run harklet make when the project changes" ON)
add_subdirectory(build/fan harklet_fan)

add_executable(ceiling_fan main.c fan_controller.c)
target_link_libraries(ceiling_fan PRIVATE harklet::fan)
