# @package _global_
# Yoshida, Takagi and Ozeki: LP mel-cepstra in two bands, six phone classes of 3S4m, each band decoded on its own.
features:
  kind: lpcc
  rate: 16000
  hop_ms: 8
  pre_emphasis: 0.97

bands:
  systems: [1]
  hz: [0, 2000, 8000]
  supplement: false

training:
  states: 3
  mixtures: 4
  collective: false
  collective_seeds: false

scoring:
  merge: none
  normalisation: raw

# Each English vowel, under the nearest Japanese one. All other phones, and silence, make the sixth class.
vowels:
  a: [AA, AE, AH, AW, AX, AY, AXR, ER]
  i: [IH, IX, IY]
  u: [UH, UW]
  e: [EH, EY]
  o: [AO, OW, OY]
