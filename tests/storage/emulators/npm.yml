# For machines without npm, which installs azurite.
name: parka-npm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=22
