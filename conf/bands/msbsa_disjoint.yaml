# Each full-band cepstrum is stood for by one system only.
defaults: [msbsa_2_4, _self_]
coefficients:
  2: [1, 5]
  3: [1, 2, 3]
  4: [1, 2, 3]
