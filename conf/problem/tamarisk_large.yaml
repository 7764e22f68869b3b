# 171 million states: too many to solve exactly.
defaults:
  - tamarisk
  - _self_

name: tamarisk_large
slots: 4
