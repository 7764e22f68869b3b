# No seed travels upstream.
defaults:
  - tamarisk
  - _self_

name: tamarisk_no_upstream
upstream_rate: 0
