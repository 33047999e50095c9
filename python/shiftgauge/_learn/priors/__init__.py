"""Label shift: the classes have new shares, and each class's rows look as they did.

`inputs` reads the probabilities and labels, `calibration` corrects the probabilities, `shares`
estimates the new shares, `fit` tests whether any shares explain the target, and `shift` puts these
together.
"""
