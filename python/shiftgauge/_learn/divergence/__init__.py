"""How far apart two domains are, as a class of classifiers sees them."""
