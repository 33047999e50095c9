"""A model's metric on a batch, estimated from logged predictions.

`logs` reads the predictions and labels, and `bins` the features. `outcomes` learns from the
reference what label to expect of a row, and `relevance` which columns matter. `overlap` weighs the
reference to resemble a batch. `unlabeled` and `labeled` make the estimate without and with labels,
`causes` explains the change, `trust` judges the estimate, and `estimator` puts these together.

Every metric is a function of masses, which `metrics` describes. So known labels, expected labels,
weights and corrections are all sums of masses, and one gradient gives the variance of each.
"""
