# For machines without Go, which builds fake-gcs-server.
name: parka-go
channels:
  - conda-forge
  - nodefaults
dependencies:
  - go-nocgo=1.26
