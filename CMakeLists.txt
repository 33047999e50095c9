cmake_minimum_required(VERSION 3.20)
project(shiftgauge LANGUAGES CXX)

# pip builds the Python module. A plain CMake build gives the C++ library, its tests and the native
# benchmark, and needs no Python.
option(SHIFTGAUGE_EMULATE_AVX512 "Add AVX-512 and VNNI targets emulated by SIMDe, for tests" OFF)
option(SHIFTGAUGE_NATIVE "Build the native tests and benchmark beside the Python module too" OFF)
option(SHIFTGAUGE_OPENMP "Use OpenMP if the compiler has it, and not std::thread" ON)
option(SHIFTGAUGE_WERROR "Treat warnings as errors" OFF)

if(MSVC)
  message(FATAL_ERROR "shiftgauge needs the vector extensions and the command line of GCC or clang. "
                      "On Windows, set CXX=clang++ and CMAKE_GENERATOR=Ninja, or use MinGW.")
endif()
if(MINGW)
  add_link_options(-static)  # Python would not find the compiler's own libraries.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_compile_options(-Wa,-muse-unaligned-vector-move)  # It does not align the stack for AVX.
  endif()
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move code from one instruction set into another.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
add_compile_options(-Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno
                    $<$<BOOL:${SHIFTGAUGE_WERROR}>:-Werror>)

if(SHIFTGAUGE_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()
find_package(Threads REQUIRED)

include(CheckCXXCompilerFlag)

# An extension adds instructions for integers to a target, and shares its code for floats.
set(simd_targets baseline)
set(simd_extensions)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND simd_targets avx2 avx512)
  list(APPEND simd_extensions avx512_vnni avx512_vnni_amd)
  check_cxx_compiler_flag(-mavxvnni compiler_has_avx_vnni)
  if(compiler_has_avx_vnni)
    list(APPEND simd_extensions avx2_vnni)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND simd_targets neon)
  list(APPEND simd_extensions neon_dotprod)
endif()
if(SHIFTGAUGE_EMULATE_AVX512)
  list(APPEND simd_targets avx512_emulated)
  list(APPEND simd_extensions avx2_vnni_emulated avx512_vnni_emulated avx512_vnni_amd_emulated)
endif()
set(flags_avx2 -mavx2 -mfma)
set(flags_avx2_vnni ${flags_avx2} -mavxvnni)
set(flags_avx512 -mavx512f -mavx512dq -mavx512bw -mfma)
set(flags_avx512_vnni ${flags_avx512} -mavx512vnni)
set(flags_avx512_vnni_amd ${flags_avx512_vnni} -DSHIFTGAUGE_SPARE_ADDERS)
set(flags_neon -DSHIFTGAUGE_NEON)
set(flags_neon_dotprod ${flags_neon})
if(NOT APPLE)  # Every Mac on Arm has these instructions, so its compilers need no flag.
  list(APPEND flags_neon_dotprod -march=armv8.2-a+dotprod)
endif()
# With these checks, which the other targets keep, the emulation takes minutes to compile.
set(flags_avx512_emulated -DSHIFTGAUGE_EMULATE_AVX512 -O1
    -fno-sanitize=null,alignment,object-size,pointer-overflow)
set(flags_avx2_vnni_emulated ${flags_avx2} -DSHIFTGAUGE_EMULATE_VNNI)
set(flags_avx512_vnni_emulated ${flags_avx512_emulated} -DSHIFTGAUGE_EMULATE_VNNI)
set(flags_avx512_vnni_amd_emulated ${flags_avx512_vnni_emulated} -DSHIFTGAUGE_SPARE_ADDERS)

# Adds `source` to `owner` once for each instruction set that is named after them.
function(add_simd_source owner source)
  get_filename_component(stem ${source} NAME_WE)
  foreach(simd IN LISTS ARGN)
    set(object ${owner}_${stem}_${simd})
    add_library(${object} OBJECT ${source})
    target_include_directories(${object} PRIVATE ${PROJECT_SOURCE_DIR}/cpp)
    target_compile_definitions(${object} PRIVATE SHIFTGAUGE_TARGET=${simd})
    target_compile_options(${object} PRIVATE ${flags_${simd}})
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      # These passes would undo the interleaving of independent chains, or spill the patch.
      # GCC 12 also warns about the undefined operands inside its own AVX-512 intrinsics.
      target_compile_options(${object} PRIVATE -fno-tree-ter -fno-schedule-insns
                             -Wno-maybe-uninitialized -Wno-uninitialized)
    endif()
    target_sources(${owner} PRIVATE $<TARGET_OBJECTS:${object}>)
    target_compile_definitions(${owner} PRIVATE SHIFTGAUGE_HAS_${simd})
  endforeach()
endfunction()

add_library(shiftgauge STATIC
  cpp/divergence/best_cut.cpp
  cpp/divergence/best_pair.cpp
  cpp/divergence/chain.cpp
  cpp/divergence/disagreement.cpp
  cpp/divergence/resampled_gaps.cpp
  cpp/inference/splits.cpp
  cpp/kernel/closed_form.cpp
  cpp/kernel/gradient.cpp
  cpp/kernel/grid.cpp
  cpp/kernel/guard.cpp
  cpp/kernel/margins.cpp
  cpp/kernel/matmul.cpp
  cpp/kernel/neighbours.cpp
  cpp/kernel/packed.cpp
  cpp/kernel/quantiles.cpp
  cpp/kernel/rounded.cpp
  cpp/kernel/scan.cpp
  cpp/kernel/segment_sums.cpp
  cpp/kernel/store.cpp
  cpp/kernel/terms.cpp
  cpp/monitor/detector.cpp
  cpp/monitor/features.cpp
  cpp/monitor/splits.cpp
  cpp/runtime/dispatch.cpp
  cpp/runtime/parallel.cpp
  cpp/runtime/platform.cpp
  cpp/runtime/team.cpp
  cpp/runtime/x86.cpp
  cpp/trees/tree.cpp)
add_simd_source(shiftgauge cpp/simd/target.cpp ${simd_targets})
add_simd_source(shiftgauge cpp/simd/integer_target.cpp ${simd_targets} ${simd_extensions})
target_include_directories(shiftgauge PUBLIC cpp)
target_link_libraries(shiftgauge PRIVATE Threads::Threads $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core
    cpp/bindings/closed_form.cpp
    cpp/bindings/convert.cpp
    cpp/bindings/divergence.cpp
    cpp/bindings/inference.cpp
    cpp/bindings/job.cpp
    cpp/bindings/kernel.cpp
    cpp/bindings/module.cpp
    cpp/bindings/monitor.cpp
    cpp/bindings/neighbours.cpp
    cpp/bindings/rounding.cpp
    cpp/bindings/trees.cpp)
  target_compile_definitions(_core PRIVATE SHIFTGAUGE_VERSION="${SKBUILD_PROJECT_VERSION_FULL}")
  target_link_libraries(_core PRIVATE shiftgauge)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # If a wheel's own copy of the C++ library were visible, it would mix with another package's.
    target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
  endif()
  install(TARGETS _core DESTINATION shiftgauge)
endif()

if(NOT SKBUILD OR SHIFTGAUGE_NATIVE)
  add_executable(shiftgauge-test
    cpp/tests/divergence.cpp cpp/tests/integers.cpp cpp/tests/kernel.cpp cpp/tests/main.cpp
    cpp/tests/monitor.cpp cpp/tests/neighbours.cpp cpp/tests/runtime.cpp)
  target_link_libraries(shiftgauge-test PRIVATE shiftgauge)

  add_executable(shiftgauge-bench benchmarks/native/main.cpp)
  add_simd_source(shiftgauge-bench benchmarks/native/peak.cpp ${simd_targets} ${simd_extensions})
  target_link_libraries(shiftgauge-bench PRIVATE shiftgauge)
endif()
