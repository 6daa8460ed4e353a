# Mali G57 and later, and Immortalis: scalar like Bifrost, with wider warps.
based_on: bifrost

launch:
  - work_group: 128
