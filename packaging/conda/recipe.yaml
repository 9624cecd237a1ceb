# Wraps what scripts/package has made, so that the package depends on no other. See docs/portability.md.
context:
  version: 0.1.0

package:
  name: ranktape
  version: ${{ version }}

source:
  path: ../../build/package/ranktape-${{ version }}
  use_gitignore: false

build:
  script: cp -a bin lib share "$PREFIX"
  dynamic_linking:
    binary_relocation: false

requirements:
  run:
    - __glibc >=2.17

tests:
  - script: ranktape --version

about:
  summary: Says why an MPI, OpenSHMEM, UCX, libfabric or verbs job crashed or hung
