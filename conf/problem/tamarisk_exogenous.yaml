# Seeds of both kinds arrive from outside the river.
defaults:
  - tamarisk
  - _self_

name: tamarisk_exogenous
exogenous_tamarisk: 10
exogenous_native: 10
