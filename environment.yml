# Everything that builds, tests and lints parka. `./dev` installs it into .dev/env.
name: parka
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - libarrow=25.0
  - libparquet=25.0
  - libduckdb=1.5.1
  - icu=78
  - simdjson=4.6
  - nlohmann_json=3.12
  - fmt=12.2
  - cli11=2.7
  - xxhash=0.8
  - croaring=4.7
  - librdkafka=2.14
  - libcurl=8
  - azure-identity-cpp=1.13
  - azure-storage-blobs-cpp=12.18
  - pypdfium2=5.6
  - libxml2-devel=2.15
  - libzip=1
  - prometheus-cpp=1.3
  - liblzma-devel=5
  - nanobind=2.12
  - patchelf=0.19
  - cxx-compiler=2.0
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  - clangxx=21
  - compiler-rt=21
  - gtest=1.17
  - minio-server=2025.01
