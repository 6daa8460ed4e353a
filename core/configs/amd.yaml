# AMD GPUs: four wavefronts of 64 to a group. Not timed on the hardware.
based_on: generic

launch:
  - work_group: 256
