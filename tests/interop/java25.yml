# For Trino.
name: parka-java25
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=25
